import errno
import importlib
import sys

from numba.core.caching import IndexDataCacheFile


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
        patch.setattr(IndexDataCacheFile, "_save_data", full)
        assert load(1000)(0) == 1000
    assert importlib.reload(sys.modules["stepping"]).add(0) == 1000
    cached = importlib.reload(sys.modules["stepping"]).add
    assert cached(0) == 1000 and cached.stats.cache_hits
