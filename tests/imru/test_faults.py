"""Each fault ends with the results of an undisturbed run, or with a clear error."""

import os
import signal
from collections import Counter

import pytest
from imru import jobs
from imru.faults import Meddler, Processes, until

from weald.imru import DaskEngine, RunError, SequentialEngine
from weald.imru._once import once

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def undisturbed():
    return list(SequentialEngine().run(jobs.walk()))


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("faults")) as processes:
        yield processes


def staffed(processes, count):
    """An engine on exactly `count` workers, whatever the last test left."""
    processes.kill_workers(
        [address for place, (address, worker) in enumerate(processes.workers.items()) if place >= count]
    )
    processes.add_workers(count - len(processes.workers))
    engine = DaskEngine(processes.address)
    until(lambda: engine.workers == count)
    return engine


def test_a_worker_killed_in_mid_round(undisturbed, tmp_path, capfd, caplog):
    fuse = tmp_path / "fuse"
    with DaskEngine(workers=2) as engine:
        meddler = Meddler(engine, {6: fuse.touch}, fuse)
        assert list(meddler.run(jobs.walk())) == undisturbed
        assert meddler.all_struck
        until(lambda: engine.workers == 2)
    assert "Lost a Dask worker" in caplog.text
    assert {record.name for record in caplog.records} == {"weald"}
    assert capfd.readouterr().err == ""


def test_the_loss_of_a_worker_that_another_calls_names_the_lost_one(processes, monkeypatch, caplog):
    def place_and_kill(driver):
        placed = place(driver)
        if not lost:
            lost.append(list(driver._plan)[1])
            believed = driver._cluster.members()
            processes.kill_workers(lost)
            # The first worker is to notice before the scheduler does.
            monkeypatch.setattr(driver._cluster, "members", lambda: believed)
            monkeypatch.setattr(driver._cluster, "pause", monkeypatch.undo)
        return placed

    from weald.imru._dask.driver import Driver

    place, lost = Driver._place, []
    with staffed(processes, 2) as engine:
        assert once(engine, "sum", [1, 2], int, max) == 2  # which leaves a connection between the two
        monkeypatch.setattr(Driver, "_place", place_and_kill)
        assert once(engine, "sum", [1, 2], int, max) == 2
    assert f"Lost a Dask worker: the connection to {lost[0]} from" in caplog.text


def test_every_worker_replaced(processes, undisturbed):
    with staffed(processes, 2) as engine:
        meddler = Meddler(engine, {3: processes.replace_workers})
        assert list(meddler.run(jobs.walk())) == undisturbed
        assert meddler.all_struck


def test_a_late_worker_takes_half_and_catches_up(processes, undisturbed):
    with staffed(processes, 1) as engine:
        walk, witness = engine.run(jobs.walk()), engine.run(jobs.scripted(jobs.Witness, range(6), [0, 0]))
        results, _ = [next(walk), next(walk)], next(witness)
        processes.add_workers()
        until(lambda: engine.workers == 2)
        assert [*results, *walk] == undisturbed
        old, new = (worker.pid for worker in processes.workers.values())
        assert Counter(seen[1:] for seen in next(witness)) == {(old, 2): 3, (new, 1): 3}


def test_a_late_worker_without_the_input_is_left_out(processes, tmp_path, caplog):
    (data := tmp_path / "input.bed").touch()
    with staffed(processes, 1) as engine:
        witness = engine.run(jobs.scripted(jobs.Witness, range(2), [0, 0], files=[str(data)]))
        next(witness)
        data.unlink()
        (late,) = processes.add_workers()
        until(lambda: engine.workers == 2)
        assert [calls for _, _, calls in next(witness)] == [2, 2]
        assert engine.workers == 1
    assert f"Leaving out the Dask worker {late}, which cannot read {data}" in caplog.text


def test_a_worker_with_another_version_that_joins_between_jobs_is_left_out(processes, caplog):
    with staffed(processes, 1) as engine:
        assert once(engine, "first", range(4), int, max) == 3
        (late,) = processes.add_workers()
        until(lambda: engine.workers == 2)
        engine._cluster.client.run(exec, "import weald; weald.__version__ = '0.0.1'", workers=[late])
        assert engine.memory > 0
        assert once(engine, "second", range(4), int, max) == 3
    processes.kill_workers([late])
    assert f"Leaving out the Dask worker {late}, which has Weald 0.0.1" in caplog.text


def test_survivors_see_a_round_once(processes):
    with staffed(processes, 2) as engine:
        witness = engine.run(jobs.scripted(jobs.Witness, range(4), [0, 0]))
        first = next(witness)
        processes.kill_workers(
            [key for key, worker in processes.workers.items() if worker.pid == first[3][1]]
        )
        assert [calls for _, _, calls in next(witness)] == [2, 2, 1, 1]


def test_no_workers_for_long(processes):
    staffed(processes, 1).close()
    with (
        DaskEngine(processes.address, timeout=3) as engine,
        pytest.raises(RunError, match="no usable workers"),
    ):
        list(Meddler(engine, {2: processes.kill_workers}).run(jobs.walk()))


def test_a_mapper_that_kills_every_worker(monkeypatch):
    monkeypatch.setattr("weald.imru._dask.driver.TRIES", 2)
    with DaskEngine(workers=1) as engine, pytest.raises(RunError, match=r"lost a worker 2 times.*memory"):
        once(engine, "crash", [9], os._exit, max)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_scheduler(tmp_path, capfd, how):
    with Processes(tmp_path) as processes:
        processes.add_workers()
        with DaskEngine(processes.address, timeout=3) as engine:
            meddler = Meddler(engine, {2: lambda: processes.scheduler.send_signal(how)})
            with pytest.raises(RunError, match="lost the Dask scheduler"):
                list(meddler.run(jobs.walk()))
    assert meddler.all_struck
    assert capfd.readouterr().err == ""


def test_a_deep_tree_of_workers_that_loses_some():
    """Workers on threads of this process, so that there can be many."""
    from distributed import Client, LocalCluster

    sizes = {"n_workers": 11, "threads_per_worker": 1, "memory_limit": 0}
    ports = {"protocol": "tcp", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(processes=False, **sizes, **ports, host="127.0.0.1") as cluster,
        Client(cluster) as client,
    ):
        engine = DaskEngine(client, workers=11)
        assert once(engine, "shape", range(64), str, jobs.bracket) == jobs.bracketed(range(64))

        def resize(count):
            cluster.scale(count)
            until(lambda: engine.workers == count)

        meddler = Meddler(engine, {2: lambda: resize(7), 6: lambda: resize(9)})
        assert list(meddler.run(jobs.walk(29))) == list(SequentialEngine().run(jobs.walk(29)))
