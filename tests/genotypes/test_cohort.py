import pickle
from collections import Counter

import numpy as np
import pytest
from cohorts import MISSING, random_codes, write_plink
from hypothesis import given
from hypothesis import strategies as st

from weald._errors import InputError
from weald._genotypes import rows, statistics
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import pack, unpack
from weald._genotypes.random_access import MemoryReader
from weald._genotypes.reading import read_genotypes
from weald._genotypes.source import Chunk
from weald._genotypes.statistics import missing_by_sample
from weald.imru import SequentialEngine, ThreadsEngine


def plain_pack(codes):
    out = np.zeros((len(codes), (codes.shape[1] + 3) // 4), np.uint8)
    for (row, sample), code in np.ndenumerate(codes):
        out[row, sample // 4] |= min(int(code), 3) << 2 * (sample % 4)
    return out


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 200)
    monkeypatch.setattr(rows, "_GAP_BYTES", 60)
    monkeypatch.setattr(statistics, "BLOCK_BYTES", 200)


@given(st.integers(1, 300), st.integers(0, 999), st.sampled_from([0.03, 0.5, 0.97]), st.booleans())
def test_selected_samples_are_packed_as_the_plain_twin_does(samples, seed, share, shuffle):
    rng, codes = np.random.default_rng(seed), random_codes(4, samples, seed, missing=0.2)
    chosen = np.flatnonzero(rng.random(samples) < share)
    chosen = rng.permutation(chosen) if shuffle else chosen
    assert np.array_equal(pack(codes), plain_pack(codes))
    assert np.array_equal(unpack(pack(codes), samples), codes)
    view = Genotypes.from_codes(codes).select(samples=chosen)
    assert np.array_equal(view.calls(0, 4), plain_pack(codes[:, chosen]))


@given(st.integers(1, 200), st.integers(0, 999), st.sampled_from([0, 1, 100]))
def test_stats_equal_plain_counts(samples, seed, scale):
    codes = random_codes(6, samples, seed, missing=0.3)
    codes[0] = MISSING
    codes = np.where(codes == MISSING, codes, codes * np.uint8(max(scale, 1)))
    genotypes = Genotypes.from_codes(codes, scale=scale)
    stats = genotypes.stats()
    for at, row in enumerate(codes.tolist()):
        called = sorted(code for code in row if code != MISSING)
        alt, total = sum(called) / max(scale, 1), 2 * len(called)
        assert stats.missing[at] == samples - len(called)
        assert stats.alt_frequency[at] == alt / max(total, 1)
        assert stats.maf[at] == min(alt, total - alt) / max(total, 1)
        assert stats.minor_count[at] == min(alt, total - alt)
        assert stats.commonest[at] == max(called, key=called.count, default=0)
    assert np.array_equal(missing_by_sample(genotypes), (codes == MISSING).sum(axis=0))


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
def test_views_of_views_read_across_blocks_and_survive_pickling(tmp_path, small_blocks, share):
    codes, rng = random_codes(400, 71, missing=0.1), np.random.default_rng(1)
    variants, samples = rng.random(400) < share, rng.random(71) < 0.8
    view = read_genotypes(write_plink(tmp_path / "a", codes)).select(samples=samples, variants=variants)
    view = view[1:, 2:]
    expected = codes[variants][2:][:, samples][:, 1:]
    for copy in (view, pickle.loads(pickle.dumps(view))):
        assert np.array_equal(copy.calls(3, 10_000), plain_pack(expected[3:]))
        assert np.array_equal(copy.codes([7, 0, 7, 3]), expected[[7, 0, 7, 3]])
        assert copy.names.to_pylist() == [f"v{at}" for at in np.flatnonzero(variants)[2:]]
        assert copy.samples.ids == [f"S{at}" for at in np.flatnonzero(samples)[1:]]
    np.testing.assert_array_equal(view.to_numpy(), np.where(expected == MISSING, np.nan, expected).T)


def test_a_view_of_a_file_pickles_small(tmp_path):
    view = read_genotypes(write_plink(tmp_path / "a", random_codes(8000, 40)))[:, ::2]
    assert view.stats().maf.size == len(view.names) == 4000
    assert len(pickle.dumps(view)) < 3000


def test_the_fingerprint_follows_the_calls_alone(tmp_path, small_blocks):
    codes = random_codes(90, 70, missing=0.1)
    expected, path = Genotypes.from_codes(codes).stats().fingerprint, write_plink(tmp_path / "a", codes)
    for engine in (SequentialEngine(), ThreadsEngine(3)):
        assert read_genotypes(path).stats(engine).fingerprint == expected
        assert np.array_equal(missing_by_sample(read_genotypes(path), engine), (codes == MISSING).sum(axis=0))
    changed = codes.copy()
    changed[89, 69] = int(codes[89, 69] == 0)
    others = [changed, codes[::-1], codes[:, np.r_[32:64, 0:32, 64:70]], np.pad(codes, ((0, 0), (0, 1)))]
    assert expected not in {Genotypes.from_codes(other).stats().fingerprint for other in others}


@pytest.mark.parametrize(
    ("polyploid", "scale", "expected"),
    [([1, 2, 255], 100, [[0, 200, 255], [30, 199, 255], [100, 200, 255]]),
     ([1, 4, 255], 50, [[0, 100, 255], [15, 100, 255], [50, 200, 255]])],
)  # fmt: skip
def test_mixed_scales_are_brought_to_one(polyploid, scale, expected):
    one = Genotypes.from_codes([[0, 0, 0]])
    matrices = [(pack(np.array([[0, 2, 255]], np.uint8)), 0), ([[30, 199, 255]], 100), ([polyploid], 1)]
    chunks = [
        Chunk(one.variants, np.array(calls, np.uint8), own, Counter(), ploidy=0) for calls, own in matrices
    ]
    genotypes = Genotypes([MemoryReader(one.samples, chunks)])
    assert (genotypes.scale, genotypes.calls(0, 3).tolist()) == (scale, expected)


def test_wrong_codes_and_indices_are_refused():
    genotypes = Genotypes.from_codes([[0, 1], [2, 255]])
    for wrong in ([2], [-1], [True], [0.5]):
        with pytest.raises(InputError, match="indices from 0 to 1"):
            genotypes.select(samples=wrong)
    with pytest.raises(InputError, match="from 0 to 2"):
        Genotypes.from_codes([[0, 3]])
    with pytest.raises(InputError, match="1 samples"):
        Genotypes.from_codes([[0, 1]], samples=["a"])
    with pytest.raises(TypeError):
        genotypes[0]
