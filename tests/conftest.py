import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from studies import small_cohort

import weald
from weald._cli import main
from weald._genetics.simulate import simulate

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    database=None,
    max_examples=40,
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail if a test is skipped, unless for the processor"
    )


def pytest_sessionfinish(session):
    """A test that needs a feature of the processor has that word in its reason."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter:
        skipped = [each for each in reporter.stats.get("skipped", []) if "processor" not in each.longrepr[2]]
        if skipped:
            reporter.write_line(f"\n--no-skips: {len(skipped)} tests were skipped.", red=True)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_make_parametrize_id(val, argname):
    """Workers must name tests alike, and bytes may differ between them: gzip's hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def shared_data():
    """Public cohorts and format test files, which are kept beside the project and not in it."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public test data in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def cli(capfd):
    """Run the command in this process, giving its exit status, standard output and standard error."""

    def run(*args):
        capfd.readouterr()
        status = main([str(arg) for arg in args])
        return (status, *capfd.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly, and give its path."""

    def write(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def plink2(tmp_path):
    """Run plink2 with its output under the prefix that it returns."""
    if not shutil.which("plink2"):
        pytest.skip("needs plink2")

    def run(*args, out="plink2"):
        command = ["plink2", *map(str, args), "--threads", "1", "--memory", "700", "--out", tmp_path / out]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return tmp_path / out

    return run


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return small_cohort(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def fit(small):
    """`weald.fit` on the small cohort, with few trees."""

    def run(trait="case", inputs=small.bed, **options):
        return weald.fit(inputs, **{"pheno": small.pheno, "pheno_name": trait, "trees": 40, **options})

    return run


@pytest.fixture
def fit_command(cli, small, tmp_path):
    """`weald fit` likewise, writing to `tmp_path/out/run`. Later flags override earlier ones."""
    (tmp_path / "out").mkdir()

    def run(*flags, inputs=(small.bed,)):
        usual = ["--pheno", small.pheno, "--pheno-name", "case", "--trees", 40, "--out", tmp_path / "out/run"]
        return cli("fit", *inputs, *usual, *flags)

    return run


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """The files of `weald demo`, which has its own test, with fewer variants."""
    monkeypatch.chdir(tmp_path)
    cohort, folder = simulate(blocks_per_chromosome=2), Path("weald-demo")
    folder.mkdir()
    cohort.write_vcf(folder / "demo.vcf")
    cohort.write_traits(folder / "demo.csv")
    return cohort
