"""Where and how a forest is grown changes nothing in it."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from forest_cases import calls, grown, target

from weald._forest import growing, holding, mappers
from weald._forest.frontier import Frontier
from weald._forest.grown import Grown
from weald._forest.mappers import Cores
from weald._forest.permuting import permutation_importance
from weald._forest.sizing import Sizes, TooLittleMemory, choose_sizes
from weald._forest.spec import Columns, Features, PackedCalls, Placement, Settings, Task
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
    task = Task(target(rng, codes, classes), Settings(110, mtry, min_node_size=8), shadows=classes == 2)
    return features, task, grown(features, task)


def assert_identical(one, other):
    for name, array in one.arrays().items():
        np.testing.assert_array_equal(array, other.arrays()[name], name)


@pytest.mark.parametrize(
    ("by", "partitions"), [("trees", 3), ("variants", 1), ("variants", 3), ("variants", 8)]
)
@pytest.mark.parametrize("engine", [SequentialEngine(), ThreadsEngine(2)], ids=["sequential", "threads"])
def test_engines_and_partitions(problem, engine, by, partitions):
    features, task, expected = problem
    assert_identical(grown(features, task, engine, by=by, partitions=partitions), expected)


@pytest.mark.parametrize("by", ["trees", "variants"])
@pytest.mark.parametrize("resident", [0, 40_000])
def test_streamed_in_small_batches_with_a_short_queue(problem, monkeypatch, by, resident):
    features, task, expected = problem
    sizes = Sizes(by, 2, trees=37, jobs=500, resident=resident, streamed=40_000, one_deal=True)
    monkeypatch.setattr(growing, "choose_sizes", lambda *_: sizes)
    assert_identical(grown(features, task, ThreadsEngine(2)), expected)


def test_with_the_help_of_idle_cores(problem, monkeypatch):
    features, task, expected = problem
    monkeypatch.setattr(growing, "Cores", lambda count: Cores(4))
    assert_identical(grown(features, task), expected)


def test_cores_are_lent_once_and_come_back():
    cores = Cores(5)
    with cores.own():
        with cores.own(), cores.borrow() as first, cores.borrow() as second, cores.borrow() as third:
            assert (first, second, third) == (2, 1, 0)
        with cores.borrow() as alone:
            assert alone == 4


def test_a_deal_of_its_own_is_not_cut_between_threads(monkeypatch):
    rng, deals = np.random.default_rng(0), []
    codes = calls(rng, 600, 20)
    sizes = Sizes("trees", 2, trees=128, jobs=10_000, resident=2**20, streamed=0, one_deal=False)
    monkeypatch.setattr(growing, "choose_sizes", lambda *_: sizes)
    monkeypatch.setattr(
        mappers, "Frontier", lambda task, *trees: deals.append(trees) or Frontier(task, *trees)
    )
    grown(Features(PackedCalls.of(codes)), Task(target(rng, codes, 2), Settings(600, 50)))
    assert deals == [(first, 100) for first in range(0, 600, 100)]


def test_going_on_from_any_tree(problem):
    features, task, expected = problem
    rest = grown(features, replace(task, first_tree=43))
    assert rest.forest.digest() == expected.forest.part(43, 110).digest()


def test_several_tasks_arrive_in_order_with_progress(problem):
    features, task, expected = problem
    tasks, seen = [replace(task, stream=1), replace(task, first_tree=110), task], []
    runs = list(growing.grow(features, tasks, Placement(ThreadsEngine(2)), lambda *pair: seen.append(pair)))
    assert [number for number, _ in runs] == sorted(number for number, _ in runs)
    assert_identical(Grown.join([run for number, run in runs if number == 2]), expected)
    assert (
        Grown.join([run for number, run in runs if number == 0]).forest.digest() != expected.forest.digest()
    )
    assert seen == sorted(seen)
    assert seen[-1] == (220, 220)


def test_permutation_importance(problem):
    features, task, _ = problem
    task = replace(task, shadows=False)
    forest = grown(features, task).forest
    whole = permutation_importance(features, task, forest, Placement(SequentialEngine()))
    cramped = permutation_importance(features, task, forest, Placement(ThreadsEngine(2), memory=100_000))
    assert whole.any()
    np.testing.assert_array_equal(whole, cramped)


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_the_memory_that_a_refusal_asks_for_is_enough(threads):
    features = Features(PackedCalls(np.empty((0, 0), np.uint8), (10_000, 1_000_000)))
    task = Task(target(np.random.default_rng(0), np.zeros((1, 10_000)), 2), Settings(1000, 100_000))
    with pytest.raises(TooLittleMemory, match="needs at least") as refusal:
        choose_sizes(features, task, Placement(ThreadsEngine(threads), memory=2**20))
    tight = choose_sizes(features, task, Placement(ThreadsEngine(threads), memory=refusal.value.needed))
    assert tight.by == "variants"
    assert 0 < tight.streamed < refusal.value.needed / threads
    roomy = choose_sizes(features, task, Placement(ThreadsEngine(threads), memory=2**34))
    assert (roomy.by, roomy.streamed) == ("trees", 0)


def test_a_run_of_hours_finishes_batches_on_the_way():
    features = Features(PackedCalls(np.empty((0, 0), np.uint8), (10_000, 40_000_000)))
    task = Task(target(np.random.default_rng(0), np.zeros((1, 10_000)), 2), Settings(1000, 4_000_000))
    placement = Placement(ThreadsEngine(2), memory=2**38)
    assert choose_sizes(features, task, placement).trees == 100
    assert choose_sizes(features, replace(task, settings=Settings(1000, 6000)), placement).trees == 600


@pytest.mark.parametrize(("by", "partitions"), [("trees", 1), ("trees", 4), ("variants", 2)])
def test_old_deals_are_freed_at_once(monkeypatch, by, partitions):
    rng, held = np.random.default_rng(0), []
    codes = calls(rng, 600, 20)
    sizes = Sizes(by, partitions, trees=50, jobs=10_000, resident=2**20, streamed=0, one_deal=True)
    monkeypatch.setattr(growing, "choose_sizes", lambda *_: sizes)
    tasks, placement = [Task(target(rng, codes, 2), Settings(402, 50))], Placement(SequentialEngine())
    gc.collect()
    gc.disable()
    try:
        for _ in growing.grow(Features(PackedCalls.of(codes)), tasks, placement):
            held.append(len({name for name, _ in holding._slots}))
        assert (max(held), len(holding._slots)) == (1, 0)
    finally:
        gc.enable()
