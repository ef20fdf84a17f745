from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from weald._cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    database=None,
    max_examples=40,
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Workers must name tests alike, and bytes may differ between them: gzip's hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def shared_data():
    """Public cohorts and format test files, which are kept beside the project and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public test data in ../shared/data")
    return folder


@pytest.fixture
def cli(capfd):
    """Run the command in this process, giving its exit status, standard output and standard error."""

    def run(*args):
        capfd.readouterr()
        status = main([str(arg) for arg in args])
        return (status, *capfd.readouterr())

    return run
