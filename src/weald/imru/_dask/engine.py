"""The engine for a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import psutil

from weald._errors import InputError
from weald._memory import advise_size, cores, format_size
from weald.imru._dask.counters import Counters
from weald.imru._engine import Engine, Round
from weald.imru._job import Job


class DaskEngine(Engine):
    """Runs mappers on Dask workers, and rebuilds those whose worker is lost.

    `client_or_address` is a `distributed.Client`, which stays open, or a scheduler's address. Then
    `workers` is a number of workers to wait for, and `security` a `distributed.Security` to use in
    place of Dask's configuration.

    Without either, the engine starts `workers` processes of one thread on this machine, by default
    one a core. `memory` is then the bytes that they and this process have between them.

    After `timeout` seconds without a worker, or without a word from the scheduler, a job fails.
    """

    def __init__(
        self,
        client_or_address: Any = None,
        workers: int | None = None,
        *,
        memory: int | None = None,
        security: Any = None,
        timeout: float = 60,
    ) -> None:
        require_dask(is_local=client_or_address is None)
        from weald.imru._dask.cluster import Cluster
        from weald.imru._dask.connecting import connect, quiet
        from weald.imru._dask.local import LocalProcesses

        if workers is not None and workers < 1:
            raise InputError(f"workers must be 1 or more, not {workers}.")
        if not timeout > 0:
            raise InputError(f"timeout must be above 0 seconds, not {timeout}.")
        if security is not None and not isinstance(client_or_address, str):
            raise InputError("security is for joining a cluster by its address.")
        if client_or_address is not None and memory is not None:
            raise InputError("memory is for a local cluster. The workers of another have their own limits.")
        self._counters = Counters()
        self._memory = memory
        with ExitStack() as stack:
            client, local = client_or_address, None
            if client is None or isinstance(client, str):
                stack.enter_context(quiet())
                if client is None:
                    workers = workers or cores()
                    local = stack.enter_context(LocalProcesses(workers))
                    client, security = local.address, local.security
                client = stack.enter_context(connect(client, security, timeout))
            self._cluster = Cluster(client, timeout, local)
            stack.callback(self._cluster.close)
            if workers:
                self._cluster.wait_for_workers(workers)
            self._stack = stack.pop_all()

    @property
    def workers(self) -> int:
        """The threads of all workers. With no worker, this waits for one."""
        return sum(member.threads for member in self._cluster.wait_for_workers().values())

    @property
    def remote(self) -> bool:
        return True

    @property
    def memory(self) -> int:
        from weald.imru._dask.vetting import thread_memory

        room, held = thread_memory(self._cluster)
        return max(room if self._memory is None else min(room, (self._memory - held) // self.workers), 1)

    def close(self) -> None:
        self._stack.close()

    def _workers_hold(self) -> int:
        from weald.imru._dask.vetting import thread_memory

        return (
            0
            if self._memory is None
            else thread_memory(self._cluster)[1] - psutil.Process().memory_info().rss
        )

    def _too_little(self, needed: int, driver_needs: int) -> str:
        from weald.imru._dask.vetting import thread_memory

        room, held = thread_memory(self._cluster)
        if self._memory is None or room < needed:
            return super()._too_little(needed, driver_needs)
        workers = self.workers
        advised = held + driver_needs + workers * needed
        return (
            f"With {workers} local Dask worker{'s' * (workers > 1)}, this run needs about "
            f"{advise_size(advised)} of memory, and --memory allows {format_size(self._memory)}. "
            "Give it that much, lower --threads, or use --engine threads, which needs less."
        )

    @contextmanager
    def _rounds(self, job: Job) -> Iterator[Round]:
        from weald.imru._dask.driver import Driver

        driver = Driver(job, self._cluster, self._counters)
        try:
            yield driver.run_round
        finally:
            driver.close()


def require_dask(is_local: bool = False) -> None:
    """A local cluster also needs the library that makes its certificate."""
    if find_spec("distributed") is None or (is_local and find_spec("cryptography") is None):
        raise InputError("Dask needs the extra weald[dask]. In Weald's folder, run: pip install '.[dask]'")
