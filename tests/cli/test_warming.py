import importlib
import subprocess
import sys

import pytest

from weald._cli import warming

STEPS = {
    "forest": "_forest.pruning._prune",
    "assoc": "_genetics.kinship.counting.add_products",
    "pairs": "_pairs.scan.screening.scan_block",
}


def test_each_step_reaches_its_kernels(tmp_path):
    code = "import weald; from weald._cli.warming import warm\n"
    for step, kernel in STEPS.items():
        code += f"import weald.{kernel.rpartition('.')[0]}; assert not weald.{kernel}.signatures\n"
        code += f"warm({step!r}, {str(tmp_path)!r}); assert weald.{kernel}.signatures\n"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("cores", "helpers"), [(1, 0), (2, 2), (16, 3)])
def test_helpers_start_with_the_first_compilation_and_end_with_the_run(tmp_path, monkeypatch, cores, helpers):
    def added():
        sys.modules.pop("stepping", None)
        return [importlib.import_module("stepping").add(value) for value in (1, 0.5)]

    def start(argv, **options):
        started.append(popen([sys.executable, "-c", "import time; time.sleep(60)"], **options))
        return started[-1]

    (tmp_path / "stepping.py").write_text("from weald._jit import kernel\nadd = kernel(lambda x: x + 1)\n")
    started, popen = [], subprocess.Popen
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(warming.subprocess, "Popen", start)
    monkeypatch.setattr(warming, "cores", lambda: cores)
    monkeypatch.setattr(warming, "available", lambda: 2**34)
    with warming.warming():
        assert not started and added() == [2, 1.5]
        assert [helper.poll() for helper in started] == [None] * helpers
    assert all(helper.poll() for helper in started)
    with warming.warming():
        assert added() == [2, 1.5] and len(started) == helpers
