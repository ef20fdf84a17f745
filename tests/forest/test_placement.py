"""Where and how a forest is grown changes nothing in it."""

import errno
import gc
import io
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from forest_cases import calls, grown, target

from weald._forest.batch import TreeBatch
from weald._forest.grow import driver, holding, mappers, spooling
from weald._forest.grow.frontier import Frontier
from weald._forest.grow.mappers import Cores
from weald._forest.grow.sizing import Sizes, TooLittleMemory, choose_sizes
from weald._forest.permuting import permutation_importance
from weald._forest.spec import Columns, Features, ForestSpec, PackedCalls, Placement, Settings
from weald.imru import SequentialEngine, ThreadsEngine


@pytest.fixture(
    scope="module", params=[(0, 0), (2, 0), (4, 0), (2, 1)], ids=["measured", "two", "four", "bytes"]
)
def problem(request):
    (classes, scale), rng = request.param, np.random.default_rng(5)
    codes = calls(rng, 1500, 90, missing=0.02)
    genotypes = (
        PackedCalls(np.where(codes == 3, 255, codes), (90, 1500), 1) if scale else PackedCalls.of(codes)
    )
    features = Features(genotypes, Columns(rng.integers(0, 9, (30, 90), np.uint8), np.arange(30) % 2 == 0))
    mtry = 40 if scale else 400 if classes == 4 else 1100  # with the last, early blocks are marked late
    spec = ForestSpec(target(rng, codes, classes), Settings(110, mtry, min_node_size=8), copies=classes == 2)
    return features, spec, grown(features, spec)


def assert_identical(one, other):
    for name, array in one.arrays().items():
        np.testing.assert_array_equal(array, other.arrays()[name], name)


@pytest.mark.parametrize(
    ("by", "partitions"), [("trees", 3), ("variants", 1), ("variants", 3), ("variants", 8)]
)
@pytest.mark.parametrize("engine", [SequentialEngine(), ThreadsEngine(2)], ids=["sequential", "threads"])
def test_engines_and_partitions(problem, engine, by, partitions):
    features, spec, expected = problem
    assert_identical(grown(features, spec, engine, by=by, partitions=partitions), expected)


@pytest.mark.parametrize("by", ["trees", "variants"])
@pytest.mark.parametrize("resident", [0, 40_000])
def test_streamed_in_small_batches_with_a_short_queue(problem, monkeypatch, by, resident):
    features, spec, expected = problem
    sizes = Sizes(by, 2, trees=37, jobs=500, resident=resident, streamed=40_000, same_assignment=True)
    monkeypatch.setattr(driver, "choose_sizes", lambda *_: sizes)
    assert_identical(grown(features, spec, ThreadsEngine(2)), expected)


@pytest.mark.parametrize("disk", ["roomy", "too small", "fills up"])
def test_streamed_blocks_are_laid_out_once_if_the_disk_has_room(monkeypatch, tmp_path, disk):
    rng, laid, lay_out = np.random.default_rng(0), [], holding.lay_out
    codes = calls(rng, 1500, 90, missing=0.02)
    features, spec = Features(PackedCalls.of(codes)), ForestSpec(target(rng, codes, 0), Settings(20, 1100))
    expected = grown(features, spec)
    sizes = Sizes("variants", 2, trees=10, jobs=500, resident=0, streamed=1, same_assignment=True)
    monkeypatch.setattr(driver, "choose_sizes", lambda *_: sizes)
    monkeypatch.setattr(holding, "lay_out", lambda *args: laid.append(1) or lay_out(*args))
    monkeypatch.setattr(spooling, "can_spool", lambda *_: disk != "too small")
    if disk == "fills up":
        monkeypatch.setattr(spooling.tempfile, "TemporaryFile", lambda dir: FillingFile(tmp_path))
    assert_identical(grown(features, spec, scratch=str(tmp_path)), expected)
    assert len(laid) == 6 if disk == "roomy" else len(laid) > 60
    assert not list(tmp_path.iterdir())


class FillingFile(io.FileIO):
    """A nameless file on a disk that is full after one write."""

    def __init__(self, folder):
        super().__init__(folder / "spool", "w+")
        (folder / "spool").unlink()

    def writelines(self, lines):
        if self.tell():
            raise OSError(errno.ENOSPC, "No space left on device")
        super().writelines(lines)


def test_blocks_are_not_spooled_to_memory_or_past_half_of_a_disk(monkeypatch, tmp_path):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4")]
    monkeypatch.setattr(spooling.psutil, "disk_partitions", lambda all: mounts)
    assert spooling.can_spool(str(tmp_path), 1000)
    assert not spooling.can_spool(str(tmp_path), shutil.disk_usage(tmp_path).free * 3 // 4)
    mounts.append(SimpleNamespace(mountpoint=str(tmp_path.resolve()), fstype="tmpfs"))
    assert not spooling.can_spool(str(tmp_path), 1000)


def test_with_the_help_of_idle_cores(problem, monkeypatch):
    features, spec, expected = problem
    monkeypatch.setattr(driver, "Cores", lambda count: Cores(4))
    assert_identical(grown(features, spec), expected)


def test_cores_are_lent_once_and_come_back():
    cores = Cores(5)
    with cores.own():
        with cores.own(), cores.borrow() as first, cores.borrow() as second, cores.borrow() as third:
            assert (first, second, third) == (2, 1, 0)
        with cores.borrow() as alone:
            assert alone == 4


def test_a_assignments_of_its_own_is_not_cut_between_threads(monkeypatch):
    rng, batches = np.random.default_rng(0), []
    codes = calls(rng, 600, 20)
    sizes = Sizes("trees", 2, trees=128, jobs=10_000, resident=2**20, streamed=0, same_assignment=False)
    monkeypatch.setattr(driver, "choose_sizes", lambda *_: sizes)
    monkeypatch.setattr(
        mappers, "Frontier", lambda spec, *rest: batches.append(rest[:2]) or Frontier(spec, *rest)
    )
    grown(Features(PackedCalls.of(codes)), ForestSpec(target(rng, codes, 2), Settings(600, 50)))
    assert batches == [(first, 100) for first in range(0, 600, 100)]


def test_a_round_may_have_several_batches_but_none_is_larger_than_the_memory_allows(problem, monkeypatch):
    (features, spec, expected), batches, rounds = problem, [], []
    sizes = Sizes("trees", 2, trees=20, jobs=10_000, resident=2**20, streamed=0, same_assignment=False)
    monkeypatch.setattr(driver, "choose_sizes", lambda *_: sizes)
    monkeypatch.setattr(mappers, "Frontier", lambda *args: batches.append(args[2]) or Frontier(*args))
    runs = driver.grow(features, [spec], Placement(ThreadsEngine(2)), on_round=rounds.append)
    assert_identical(TreeBatch.join([run for _, run in runs]), expected)
    assert len(rounds) == 1 and max(batches) <= 20


def test_going_on_from_any_tree(problem):
    features, spec, expected = problem
    rest = grown(features, replace(spec, first_tree=43))
    assert rest.forest.digest() == expected.forest.part(43, 110).digest()


def test_several_tasks_arrive_in_order_with_progress(problem):
    features, spec, expected = problem
    specs, seen = [replace(spec, stream=1), replace(spec, first_tree=110), spec], []
    runs = list(driver.grow(features, specs, Placement(ThreadsEngine(2)), lambda *pair: seen.append(pair)))
    assert [number for number, _ in runs] == sorted(number for number, _ in runs)
    assert_identical(TreeBatch.join([run for number, run in runs if number == 2]), expected)
    assert (
        TreeBatch.join([run for number, run in runs if number == 0]).forest.digest()
        != expected.forest.digest()
    )
    assert seen == sorted(seen)
    assert seen[-1] == (220, 220)


def test_permutation_importance(problem):
    features, spec, _ = problem
    spec = replace(spec, copies=False)
    forest = grown(features, spec).forest
    whole = permutation_importance(features, spec, forest, Placement(SequentialEngine()))
    cramped = permutation_importance(features, spec, forest, Placement(ThreadsEngine(2), memory=100_000))
    assert whole.any()
    np.testing.assert_array_equal(whole, cramped)


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_the_memory_that_a_refusal_asks_for_is_enough(threads):
    features = Features(PackedCalls(np.empty((0, 0), np.uint8), (10_000, 1_000_000)))
    spec = ForestSpec(target(np.random.default_rng(0), np.zeros((1, 10_000)), 2), Settings(1000, 100_000))
    with pytest.raises(TooLittleMemory, match="needs at least") as refusal:
        choose_sizes(features, spec, Placement(ThreadsEngine(threads), memory=2**20))
    tight = choose_sizes(features, spec, Placement(ThreadsEngine(threads), memory=refusal.value.needed))
    assert tight.by == "variants"
    assert 0 < tight.streamed < refusal.value.needed / threads
    roomy = choose_sizes(features, spec, Placement(ThreadsEngine(threads), memory=2**34))
    assert (roomy.by, roomy.streamed) == ("trees", 0)


def test_a_run_of_hours_finishes_batches_on_the_way():
    features = Features(PackedCalls(np.empty((0, 0), np.uint8), (10_000, 40_000_000)))
    spec = ForestSpec(target(np.random.default_rng(0), np.zeros((1, 10_000)), 2), Settings(1000, 4_000_000))
    placement = Placement(ThreadsEngine(2), memory=2**38)
    assert choose_sizes(features, spec, placement).trees == 100
    assert choose_sizes(features, replace(spec, settings=Settings(1000, 6000)), placement).trees == 1000


@pytest.mark.parametrize(("by", "partitions"), [("trees", 1), ("trees", 4), ("variants", 2)])
def test_old_assignments_are_freed_at_once(monkeypatch, by, partitions):
    rng, held = np.random.default_rng(0), []
    codes = calls(rng, 600, 20)
    sizes = Sizes(by, partitions, trees=50, jobs=10_000, resident=2**20, streamed=0, same_assignment=True)
    monkeypatch.setattr(driver, "choose_sizes", lambda *_: sizes)
    specs, placement = [ForestSpec(target(rng, codes, 2), Settings(402, 50))], Placement(SequentialEngine())
    gc.collect()
    gc.disable()
    try:
        for _ in driver.grow(Features(PackedCalls.of(codes)), specs, placement):
            held.append(len({name for name, _ in holding._slots}))
        assert (max(held), len(holding._slots)) == (1, 0)
    finally:
        gc.enable()
