import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald import InputError, _memory

MIB = 2**20


@pytest.mark.parametrize("text", ["1536", "1536M", "1.5G", "1.5 GiB", " 1.5gb\n", "1572864k", "1610612736B"])
def test_sizes(text):
    assert _memory.parse_size(text) == 1536 * MIB


@pytest.mark.parametrize("text", ["", "0", "-1G", "G", "1,5G", "1,500", "8X", "inf", "1e9", "9" * 400])
def test_what_is_not_a_size(text):
    with pytest.raises(InputError, match="not a size"):
        _memory.parse_size(text)


@given(st.integers(1, 2**48))
def test_a_written_size_is_enough_and_close(size):
    assert size <= _memory.parse_size(_memory.format_size(size)) <= size * 1.1


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def make(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    return make


def test_version_2_limits_on_a_parent(cgroups):
    files = {
        "job/step/memory.max": "max",
        "job/step/memory.current": MIB,
        "job/step/cpu.max": "max 100000",
        "job/memory.max": 100 * MIB,
        "job/memory.current": 90 * MIB,
        "job/memory.stat": f"anon 5\nactive_file {MIB}\ninactive_file {20 * MIB}",
        "job/cpu.max": "50000 100000",
    }
    cgroups("0::/job/step", files)
    assert (_memory.available(), _memory.cores()) == (31 * MIB, 1)


def test_version_1_limits_in_a_container(cgroups):
    files = {
        "memory/memory.limit_in_bytes": 64 * MIB,
        "memory/memory.usage_in_bytes": 4 * MIB,
        "cpu/cpu.cfs_quota_us": 100_000,
        "cpu/cpu.cfs_period_us": 100_000,
    }
    cgroups("4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc", files)
    assert (_memory.available(), _memory.cores()) == (60 * MIB, 1)


def test_no_cgroups(cgroups):
    assert _memory.available() > 100 * MIB
    assert _memory.cores() >= 1
