"""What holds on every engine, and what is particular to the two that run in this process."""

import dataclasses
import json
import operator
import os
import signal
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imru import jobs
from imru.faults import until

from weald import InputError
from weald.imru import Continue, Done, RunError, SequentialEngine, ThreadsEngine
from weald.imru._once import once
from weald.imru._tree import Tree


def test_five_partitions_have_the_documented_shape():
    assert jobs.bracketed(range(5)) == "(((0 1) (2 3)) 4)"


@given(st.integers(1, 70).flatmap(lambda count: st.permutations(range(count))))
def test_the_tree_has_one_shape_whatever_the_order_of_arrival(order):
    tree = Tree(len(order), jobs.bracket)
    for index in order:
        tree.add((index, index + 1), str(index))
    assert tree.nodes == {(0, len(order)): jobs.bracketed(range(len(order)))}


@pytest.mark.parametrize("count", [1, 2, 3, 7, 13, 3000])
def test_the_reduce_has_one_shape(engine, count):
    assert once(engine, "shape", range(count), str, jobs.bracket) == jobs.bracketed(range(count))


def test_a_job_with_memory_gives_the_same_bits(engine):
    results = list(engine.run(jobs.walk()))
    assert len(results) == 9
    assert results == list(SequentialEngine().run(jobs.walk()))


def test_mappers_are_kept_and_equal_rounds_and_jobs_each_run(engine):
    for _ in range(2):
        rounds = engine.run(jobs.scripted(jobs.Witness, range(5), [0, 0, 0]))
        assert [{calls for _, _, calls in seen} for seen in rounds] == [{1}, {2}, {3}]


def test_jobs_can_overlap(engine):
    expected = list(SequentialEngine().run(jobs.walk()))
    pairs = zip(engine.run(jobs.walk()), engine.run(jobs.walk()), strict=True)
    assert list(pairs) == list(zip(expected, expected, strict=True))


class Tally:
    def __init__(self):
        self.seen = []

    def start(self):
        return Continue(None, self.seen)

    def update(self, reduced):
        self.seen.append(reduced)
        return Done(self.seen) if len(self.seen) == 2 else Continue(None, self.seen)


def test_results_stream_and_are_not_rewritten(engine):
    job = dataclasses.replace(jobs.scripted(jobs.actor, range(3)), update=Tally())
    results = engine.run(job)
    first = next(results)
    assert job.update.seen == []
    assert [first, *results] == [[], [3], [3, 3]]


def test_a_job_that_is_done_at_once_loads_nothing(engine):
    class Nothing:
        def start(self):
            return Done(None)

    job = dataclasses.replace(jobs.scripted(lambda partition: 1 / 0, [0]), update=Nothing())
    assert list(engine.run(job)) == [None]


def test_the_round_limit(engine):
    assert len(list(engine.run(jobs.scripted(jobs.actor, [0], range(3), max_rounds=3)))) == 3
    with pytest.raises(RunError, match="not done after 3 rounds"):
        list(engine.run(jobs.scripted(jobs.actor, [0], range(4), max_rounds=3)))


def test_closing_the_iterator_frees_the_mappers(engine, tmp_path):
    results = engine.run(jobs.scripted(jobs.Lodger, [tmp_path / name for name in "abcde"], range(9)))
    assert next(results) == 5
    assert len(os.listdir(tmp_path)) == 5
    results.close()
    until(lambda: not os.listdir(tmp_path))


def test_bad_input_stays_bad_input_and_the_engine_goes_on(engine):
    with pytest.raises(InputError) as raised:
        list(engine.run(jobs.scripted(jobs.actor, range(6), [None, ("bad input", 4)])))
    assert str(raised.value) == "cohort.vcf, line 3: no calls."
    assert list(engine.run(jobs.scripted(jobs.actor, range(6)))) == [6]


def test_a_users_codecs(engine):
    class Sets:
        def encode(self, value):
            return json.dumps(sorted(value)).encode()

        def decode(self, data):
            return set(json.loads(data))

    job = jobs.scripted(
        lambda own: lambda given: given | {own},
        range(5),
        [{9}],
        operator.or_,
        input_codec=Sets(),
        output_codec=Sets(),
    )
    assert list(engine.run(job)) == [{0, 1, 2, 3, 4, 9}]


@pytest.mark.parametrize("engine", ["sequential", "dask"], indirect=True)
def test_copies_keep_mappers_apart(engine):
    def load(partition):
        kept = np.zeros(1)

        def scribble(message):
            message += 1
            kept[:] += message
            return kept

        return scribble

    job = jobs.scripted(load, range(8), [np.zeros(1), np.zeros(1)], operator.iadd)
    assert [result.item() for result in engine.run(job)] == [8, 16]


def test_a_job_that_breaks_the_rules_is_told():
    with pytest.raises(TypeError, match="cannot send this set"):
        list(SequentialEngine().run(jobs.scripted(jobs.actor, [0], [("odd output", 0)])))
    with pytest.raises(ValueError, match="no partitions"):
        once(SequentialEngine(), "empty", [], str, max)
    job = jobs.scripted(jobs.actor, [0])
    job.update.update = lambda reduced: reduced
    with pytest.raises(TypeError, match="must return Continue or Done, not int"):
        list(SequentialEngine().run(job))
    with pytest.raises(InputError, match="1 or more"):
        ThreadsEngine(0)


def test_threads_copy_no_message():
    message = object()
    (result,) = ThreadsEngine(2).run(jobs.scripted(lambda _: lambda given: [given], range(3), [message]))
    assert result == [message] * 3


def test_threads_run_as_many_mappers_as_asked():
    together = threading.Barrier(3, timeout=60)

    def meet(partition):
        together.wait()
        return {threading.get_ident()}

    assert len(once(ThreadsEngine(3), "meet", range(30), meet, operator.or_)) == 3


@pytest.mark.parametrize("engine", ["threads"], indirect=True)
def test_threads_reduce_as_outputs_arrive(engine):
    class Output:
        pass

    alive, peaks = weakref.WeakSet(), []

    def make(*_):
        alive.add(output := Output())
        peaks.append(len(alive))
        return output

    once(engine, "many", range(4096), make, make)
    assert max(peaks) < 100


def test_threads_start_no_mapper_after_an_error():
    started = []
    with pytest.raises(ZeroDivisionError):
        once(
            ThreadsEngine(1),
            "fail",
            range(50),
            lambda number: started.append(number) or 1 / (number - 3),
            max,
        )
    assert started == [0, 1, 2, 3]


def test_ctrl_c_gets_past_a_busy_mapper():
    release, finished = threading.Event(), threading.Event()

    def interrupt(partition):
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        release.wait(60)
        finished.set()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            once(ThreadsEngine(2), "stuck", [0], interrupt, max)
        assert not finished.is_set()
    finally:
        signal.signal(signal.SIGINT, before)
        release.set()
