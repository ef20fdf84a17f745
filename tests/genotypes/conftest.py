import shutil
import subprocess

import pytest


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
