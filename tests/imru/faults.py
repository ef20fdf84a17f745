"""Clusters of real processes, and ways to break them under any job."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from weald.imru import Engine

TESTS = str(Path(__file__).parent.parent)


def until(condition, seconds=120):
    """Wait for `condition()` to be true, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited thing never happened"
        time.sleep(0.02)
    return value


class Processes:
    """Dask's own scheduler and worker commands, on loopback, logging into `folder`."""

    def __init__(self, folder, *tls_flags):
        self.folder = Path(folder)
        self.workers = {}
        self._flags = [*map(str, tls_flags), "--host", "127.0.0.1", "--no-dashboard"]
        self._flags += ["--dashboard-address", "127.0.0.1:0"]
        self._started = []

    def __enter__(self):
        card = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", card)

        def address():
            with suppress(OSError, ValueError):
                return json.loads(card.read_text())["address"]

        try:
            self.address = until(address)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for process in self._started:
            process.kill()
            process.wait()

    def add_workers(self, count=1, threads=1, memory_limit="0"):
        """Start workers, and give their addresses once the scheduler has them."""
        flags = ["--no-nanny", "--nthreads", threads, "--memory-limit", memory_limit]
        names = [f"worker{len(self._started) + number}" for number in range(count)]
        processes = [self._start(name, "worker", self.address, *flags) for name in names]
        addresses = [until(partial(self._registered, name)) for name in names]
        self.workers.update(zip(addresses, processes, strict=True))
        return addresses

    def kill_workers(self, addresses=None):
        for address in list(self.workers if addresses is None else addresses):
            process = self.workers.pop(address)
            process.kill()
            process.wait()

    def replace_workers(self):
        count = len(self.workers)
        self.kill_workers()
        self.add_workers(count)

    def _registered(self, name):
        log = (self.folder / f"{name}.log").read_text()
        return "Registered to" in log and log.partition("Start worker at:")[2].split()[0]

    def _start(self, name, command, *arguments):
        settings = {
            "PYTHONPATH": TESTS,
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with open(self.folder / f"{name}.log", "w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{command}", *map(str, arguments), *self._flags],
                env=os.environ | settings,
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        self._started.append(process)
        return process


class Meddler(Engine):
    """Another engine, with faults. Rounds count from 0, across jobs, or across those named `only`.

    `before` maps a round to a function that is called before it. `fuse` is a path: while a file is
    there, the next mapper to finish removes it and kills its own process, in the middle of that round.
    """

    def __init__(self, engine, before, fuse=None, only=None):
        self.engine, self.before, self.fuse, self.only = engine, dict(before), fuse, only
        self.rounds = 0

    @property
    def workers(self):
        return self.engine.workers

    @property
    def remote(self):
        return self.engine.remote

    @property
    def memory(self):
        return self.engine.memory

    @property
    def all_struck(self):
        return not self.before and not (self.fuse and self.fuse.exists())

    @contextmanager
    def _rounds(self, job):
        if self.fuse:
            job = dataclasses.replace(job, load=partial(_load_fused, job.load, self.fuse))
        with self.engine._rounds(job) as run_round:

            def meddle(step):
                self.before.pop(self.rounds, lambda: None)()
                self.rounds += 1
                return run_round(step)

            yield meddle if self.only in (None, job.name) else run_round


def _load_fused(load, fuse, partition):
    mapper = load(partition)

    def fused(message):
        output = mapper(message)
        with suppress(FileNotFoundError):
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return output

    return fused
