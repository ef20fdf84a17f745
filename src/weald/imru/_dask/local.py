"""A cluster on this machine, which only the run that started it can join: see `guarding.py`.

The workers are plain child processes, not Dask's nannies. So a user's script needs no `__main__` guard,
Ctrl-C reaches the driver alone, and closing does not wait for a busy mapper.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory
from typing import Self

import dask
from distributed import Security, SpecCluster

from weald._errors import RunError
from weald.imru._dask.guarding import GuardedScheduler, credentials_line

_EXIT_SECONDS = 2
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Left alone, glibc hands each message's buffers back to the kernel, and page faults double a round's cost.
_KEEP_BUFFERS = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(16 << 20)}


class LocalProcesses:
    """A scheduler in this process, and `count` workers. A client needs `address` and `security`."""

    def __init__(self, count: int) -> None:
        self.security = Security.temporary()
        self._count = count
        self._workers: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._folder = stack.enter_context(
                TemporaryDirectory(prefix="weald-", ignore_cleanup_errors=True)
            )
            settings = {"temporary-directory": self._folder, "distributed.worker.profile.enabled": False}
            with dask.config.set(settings):
                options = {
                    "host": "127.0.0.1",
                    "port": 0,
                    "protocol": "tls",
                    "security": self.security,
                    "dashboard": False,
                    "dashboard_address": "127.0.0.1:0",
                }
                scheduler = {"cls": GuardedScheduler, "options": options}
                cluster = SpecCluster(scheduler=scheduler, security=self.security, silence_logs=False)
            self.address: str = stack.enter_context(cluster).scheduler_address
            stack.callback(self._stop_workers)
            for _ in range(self._count):
                self._workers.append(self._start_worker())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def revive(self) -> None:
        """Replace each worker that has died."""
        for place, worker in enumerate(self._workers):
            if worker.poll() is not None:
                worker.communicate()
                if worker.returncode == os.EX_UNAVAILABLE:
                    raise RunError("A local Dask worker cannot start. Its own message is above.")
                self._workers[place] = self._start_worker()

    def _start_worker(self) -> "subprocess.Popen[bytes]":
        path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "weald.imru._dask.local_worker", self.address, self._folder],
            stdin=subprocess.PIPE,
            env=_KEEP_BUFFERS | dict(os.environ) | _ONE_THREAD | path,
            start_new_session=True,
            bufsize=0,
        )
        assert worker.stdin is not None
        with suppress(BrokenPipeError):  # it has died already, and `revive` will see that
            worker.stdin.write(credentials_line(self.security))
        return worker

    def _stop_workers(self) -> None:
        for worker in self._workers:
            if worker.stdin:
                worker.stdin.close()
        for worker in self._workers:
            with suppress(subprocess.TimeoutExpired):
                worker.wait(_EXIT_SECONDS)
            worker.kill()
            worker.wait()
