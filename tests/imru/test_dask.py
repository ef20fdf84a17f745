"""The Dask engine on a healthy cluster."""

import asyncio
import operator
import os
import socket
import subprocess
import sys
import threading
from collections import Counter

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imru import jobs
from imru.faults import TESTS, until

import weald
from weald import InputError
from weald.imru import DaskEngine, RunError
from weald.imru._dask.spreading import spread
from weald.imru._once import once

distributed = pytest.importorskip("distributed")
THREADS = st.dictionaries(st.sampled_from("abcdef"), st.integers(1, 4), min_size=1)


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster.address, set_as_default=False) as client:
        yield client


@given(st.integers(1, 60), THREADS, THREADS)
def test_a_plan_covers_the_partitions_in_the_fewest_turns(count, first, second):
    before = spread(count, first, {})
    assert [index for own in before.values() for index in own] == list(range(count))
    assert spread(count, first, before) == before
    after = spread(count, second, before)
    assert sorted(index for own in after.values() for index in own) == list(range(count))
    turns = -(-count // sum(second.values()))
    assert all(len(own) <= turns * second[address] for address, own in after.items())


def test_a_plan_moves_only_what_it_must():
    before = {"b": [0, 1], "c": [2, 3], "d": [4, 5]}
    assert spread(6, {"b": 1, "d": 1}, before) == {"b": [0, 1, 2], "d": [3, 4, 5]}
    assert spread(6, dict.fromkeys("abcd", 1), before) == {"b": [0, 1], "c": [2, 3], "d": [4], "a": [5]}


@given(st.integers(1, 200))
def test_branches_hold_every_other_worker_once(count):
    from weald.imru._dask.host import branches

    found = branches(range(count))
    assert sorted(worker for branch in found for worker in branch) == list(range(1, count))
    assert len(found) <= count.bit_length()


def test_mappers_are_spread_by_threads_and_stay(dask, cluster):
    assert (dask.workers, dask.remote) == (4, True)
    first, last = dask.run(jobs.scripted(jobs.Witness, range(8), [0, 0]))
    assert [seen[:2] for seen in first] == [seen[:2] for seen in last]
    shares = Counter(pid for _, pid, _ in last)
    assert [shares[process.pid] for process in cluster.workers.values()] == [2, 2, 4]


def test_memory_is_the_tightest_workers_for_one_thread(dask):
    assert 100 * 2**20 < dask.memory < 0.4 * 2**30


@pytest.mark.parametrize("count", [2, 64])
def test_the_driver_sends_one_input_and_gets_one_output(dask, count):
    list(dask.run(jobs.scripted(lambda _: bytes, range(count), [bytes(10_000)] * 3, max)))
    counters = dask._counters
    assert counters.rounds == 3
    assert 30_000 < counters.bytes_sent == counters.bytes_received < 30_100


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("bug", "KeyError: 'nothing'"),
        ("odd output", "cannot send this set"),
        pytest.param(
            "full disk",
            "No space left on device",
            marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full"),
        ),
    ],
)
def test_a_mappers_error_names_the_worker_partition_and_cause(dask, fault, cause):
    with pytest.raises(RunError, match=rf"'script' failed on tcp://127.0.0.1:\d+, in partition 7: .*{cause}"):
        list(dask.run(jobs.scripted(jobs.actor, range(8), [(fault, 7)])))
    assert dask._counters.retries == 0


def test_other_faults_of_a_job(dask):
    with pytest.raises(RunError, match="in the reduce: ZeroDivisionError") as raised:
        once(dask, "divide", [1, 0], int, operator.truediv)
    assert "Traceback" in raised.value.__notes__[0]
    with pytest.raises(RunError, match="SystemExit: 3"):
        once(dask, "exit", [3], sys.exit, max)
    with pytest.raises(TypeError, match="must be picklable"):
        once(dask, "lock", [threading.Lock()], str, max)


def test_a_users_client_stays_open(client):
    with DaskEngine(client) as engine:
        assert once(engine, "sum", range(9), int, operator.add) == 36
    assert client.submit(abs, -2).result() == 2
    with pytest.raises(RunError, match="closed"):
        once(engine, "sum", range(9), int, operator.add)


def test_a_job_leaves_no_task_behind(client):
    def tasks(dask_scheduler):
        return [task.state for task in dask_scheduler.tasks.values()]

    results = DaskEngine(client).run(jobs.walk())
    next(results)
    until(lambda: client.run_on_scheduler(tasks) == ["processing"] * 3)
    assert client.submit(abs, -3).result() == 3
    list(results)
    until(lambda: not client.run_on_scheduler(tasks))


def test_a_worker_with_another_version_is_named_before_work_starts(client, cluster, tmp_path):
    def set_version(version):
        import weald

        weald.__version__ = version

    odd = list(cluster.workers)[1]
    client.run(set_version, "0.0.1", workers=[odd])
    try:
        with pytest.raises(InputError, match=rf"\n  '{odd}': has Weald 0.0.1\n"):
            list(DaskEngine(client).run(jobs.scripted(jobs.Lodger, [tmp_path / "a"])))
    finally:
        client.run(set_version, weald.__version__, workers=[odd])


def test_a_worker_on_another_python_is_named(client, cluster):
    def pretend(python):
        sys.modules["weald.imru._dask.host"].PYTHON = python

    engine, odd = DaskEngine(client), next(iter(cluster.workers))
    assert engine.memory
    client.run(pretend, "3.2", workers=[odd])
    try:
        with pytest.raises(InputError, match=f"'{odd}': has Python 3.2"):
            once(engine, "sum", [1], int, max)
    finally:
        client.run(pretend, "{}.{}".format(*sys.version_info), workers=[odd])


def test_an_adaptive_cluster_is_asked_for_its_first_worker():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 0,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as adaptive:
        adaptive.adapt(minimum=0, maximum=1)
        with DaskEngine(adaptive.scheduler_address, timeout=120) as engine:
            assert once(engine, "sum", [1, 2], int, max) == 2


def test_a_worker_without_weald_is_named(client, cluster):
    def hide(name, new_name):
        sys.modules[new_name] = sys.modules[name]
        sys.modules[name] = None

    odd = next(iter(cluster.workers))
    engine = DaskEngine(client)
    assert engine.memory
    client.run(hide, "weald.imru._dask.host", "hidden", workers=[odd])
    try:
        with pytest.raises(InputError, match=f"'{odd}': cannot load Weald"):
            once(engine, "sum", [1], int, max)
    finally:
        client.run(hide, "hidden", "weald.imru._dask.host", workers=[odd])


def test_workers_without_the_input_are_named(dask, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input.bed").write_text("abc")
    assert once(dask, "size", [tmp_path / "input.bed"], os.path.getsize, max, [tmp_path / "input.bed"]) == 3
    with pytest.raises(InputError, match=r"cannot read input\.bed") as raised:
        once(dask, "size", ["input.bed"], os.path.getsize, max, ["input.bed"])
    assert all(address in str(raised.value) for address in cluster.workers)
    (cluster.folder / "input.bed").write_text("abcd")
    with pytest.raises(InputError, match=r"another file at input\.bed"):
        once(dask, "size", ["input.bed"], os.path.getsize, max, ["input.bed"])


def test_workers_free_the_mappers_of_a_dead_driver(cluster, tmp_path):
    script = f"""
import sys, time
from imru import jobs
from weald.imru import DaskEngine
job = jobs.scripted(jobs.Lodger, [{str(tmp_path)!r} + "/" + name for name in "abcd"], range(9))
results = DaskEngine({cluster.address!r}).run(job)
total = next(results)
time.sleep(1)  # workers that have seen the job's hold need not wait to be sure that none is coming
print(total, flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=TESTS, **pipes) as driver:
        assert driver.stdout.readline() == b"4\n"
        assert len(os.listdir(tmp_path)) == 4
        driver.kill()
    until(lambda: not os.listdir(tmp_path))


def test_a_local_cluster_listens_on_loopback_and_stops_at_ctrl_c(tmp_path):
    """The script has no `__main__` guard, and its mapper never ends."""
    (scratch := tmp_path / "scratch").mkdir()
    (tmp_path / "script.py").write_text("""
import signal, time
from weald.imru import DaskEngine
from weald.imru._once import once
signal.signal(signal.SIGINT, signal.default_int_handler)
def stall(partition):
    print("busy", flush=True)
    time.sleep(600)
try:
    with DaskEngine(workers=1) as engine:
        once(engine, "stall", [0], stall, max)
except KeyboardInterrupt:
    print("stopped")
""")
    with psutil.Popen(
        [sys.executable, tmp_path / "script.py"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as driver:
        try:
            assert driver.stdout.readline() == b"busy\n"
            (worker,) = driver.children(recursive=True)
            sockets = driver.net_connections() + worker.net_connections()
        finally:
            driver.send_signal(2)
        assert driver.communicate(timeout=120) == (b"stopped\n", b"")
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"] * 2
    assert not worker.is_running()
    assert os.listdir(scratch) == []


def test_a_local_cluster_takes_no_work_from_another_client():
    """Each port that the cluster listens on is tried in plain TCP, and with another run's certificate."""

    def listening(processes):
        found = (each for process in processes for each in process.net_connections())
        return {each.laddr.port for each in found if each.status == "LISTEN"}

    async def ask(address, security):
        arguments = {"connection_args": security.get_connection_args("client"), "timeout": 0.3}
        async with distributed.rpc(address, **arguments) as server:
            return await server.identity()

    me = psutil.Process()
    children, ports = set(me.children()), listening([me])
    with DaskEngine(workers=1) as engine:
        (worker,) = set(me.children()) - children
        own = listening([me, worker]) - ports
        assert len(own) == 2
        ours, theirs = engine._cluster.client.security, distributed.Security.temporary()
        theirs.tls_ca_file = ours.tls_ca_file  # so that it is the cluster that refuses
        for port in own:
            assert asyncio.run(ask(f"tls://127.0.0.1:{port}", ours))["type"].startswith("Guarded")
            for scheme, security in [("tcp", distributed.Security()), ("tls", theirs)]:
                with pytest.raises(OSError):
                    asyncio.run(ask(f"{scheme}://127.0.0.1:{port}", security))
        secret = ours.tls_worker_key.splitlines()[1]
        assert secret not in repr([worker.cmdline(), worker.environ()])
        assert once(engine, "sum", range(5), int, operator.add) == 10


def test_wrong_calls():
    threads = set(threading.enumerate())
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="cannot reach the Dask scheduler"):
            DaskEngine(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.3)
    for address in ("tcp://127.0.0.1:port", "pigeon://127.0.0.1:1", ""):
        with pytest.raises(InputError, match="not a usable scheduler address"):
            DaskEngine(address, timeout=0.3)
    with pytest.raises(InputError, match=r"a distributed\.Client"):
        DaskEngine(2)
    with pytest.raises(InputError, match="1 or more"):
        DaskEngine(workers=0)
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - threads]


@pytest.mark.parametrize("absent", ["distributed", "cryptography"])
def test_without_dask_the_extra_is_named(monkeypatch, absent):
    monkeypatch.setitem(sys.modules, absent, None)
    with pytest.raises(InputError, match=r"weald\[dask\]"):
        DaskEngine()
