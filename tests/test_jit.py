import errno
import importlib
import os
import shutil
import subprocess
import sys
import time

import pytest
from test_layers import MODULES, imported

from weald._files import locked
from weald._jit import caching


def test_a_save_that_is_cut_short_leaves_no_other_code_in_a_kernels_place(tmp_path, monkeypatch):
    def load(step):
        (tmp_path / "stepping.py").write_text(
            f"from weald._jit import kernel\n@kernel\ndef add(x):\n    return x + {step}\n"
        )
        sys.modules.pop("stepping", None)
        return importlib.import_module("stepping").add

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.syspath_prepend(tmp_path)
    assert load(1)(0) == 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        assert load(1000)(0) == 1000
    assert importlib.reload(sys.modules["stepping"]).add(0) == 1000
    cached = importlib.reload(sys.modules["stepping"]).add
    assert cached(0) == 1000 and cached.stats.cache_hits
    (kept,) = tmp_path.rglob("stepping.add-*")  # and so not the code of the first source
    kept.write_bytes(kept.read_bytes()[:1000])
    assert importlib.reload(sys.modules["stepping"]).add(0) == 1000


def test_processes_that_share_a_folder_compile_a_kernel_once(tmp_path):
    (tmp_path / "stepping.py").write_text("from weald._jit import kernel\nadd = kernel(lambda x: x + 1)\n")
    code = "import stepping; print(flush=True); input(); "
    code += "print(stepping.add(1), len(stepping.add.stats.cache_misses))"
    settings = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "shared")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    workers = [subprocess.Popen([sys.executable, "-c", code], env=settings, **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.write(b"\n")
    assert sorted(worker.communicate()[0] for worker in workers) == [b"2 0\n", b"2 0\n", b"2 1\n"]
    assert [path.suffix for path in (tmp_path / "shared").rglob("*.*")] == [".nbc"]


def test_a_frozen_process_does_not_hold_up_the_others_for_good(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "_LONGEST_WAIT", 0.2)
    with locked(tmp_path / "lock"):
        start = time.monotonic()
        with caching._turn(tmp_path / "lock"):
            assert time.monotonic() - start >= 0.2


@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_lends_its_kernels_to_a_user(tmp_path, has_home):
    def said(*values, user=()):
        code = "import logging, stepping; logging.basicConfig(level='INFO'); "
        code += f"assert tuple(map(stepping.add, {values})) == {tuple(value + 1 for value in values)}"
        settings = {"PYTHONPATH": install, "HOME": tmp_path / "home" if has_home else install}
        done = subprocess.run(
            [*user, sys.executable, "-c", code], env=settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    user = []
    if os.geteuid() == 0:  # who would write in spite of any mode
        user = [shutil.which("setpriv") or pytest.skip("needs setpriv"), "--bounding-set=-dac_override"]
    (install := tmp_path / "install").mkdir()
    (install / "stepping.py").write_text("from weald._jit import kernel\nadd = kernel(lambda x: x + 1)\n")
    assert "They are kept" in said(1)
    for folder in (install, install / "__pycache__"):
        folder.chmod(0o555)
    assert said(1, user=user) == ""
    assert ("They are kept" if has_home else "set NUMBA_CACHE_DIR") in said(0.5, user=user)
    if has_home:
        assert list((tmp_path / "home").rglob("*.nbc"))
        assert said(1, 0.5, user=user) == ""


def test_the_cache_notices_a_change_in_any_source_that_a_kernel_can_reach(monkeypatch):
    def fingerprint(module, changed=None):
        with monkeypatch.context() as patch:
            patch.setattr(caching, "_source", lambda name: source(name) + "\n" * (name == changed))
            return caching._fingerprint.__wrapped__(module)

    source, checked = caching._source, 0
    for module in (name for name in MODULES if "weald._jit" in imported(name)):
        reached, before = {module}, fingerprint(module)
        while more := set().union(*map(imported, reached)) - reached:
            reached |= more
        assert [other for other in reached if fingerprint(module, other) == before] == []
        assert fingerprint(module, "weald._cli.fit") == before
        checked += len(reached)
    assert checked > 200
