"""The driver's view of a cluster: who is in it, and calls that end when their worker does."""

import asyncio
import concurrent.futures
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client

from weald._errors import InputError, RunError
from weald._log import log
from weald.imru._dask.local import LocalProcesses
from weald.imru._dask.messages import Lost, opened

_POLL_SECONDS = 0.25
_NOTICE_SECONDS = 5
_AT_WORK = ("running", "paused")


@dataclass(frozen=True)
class Member:
    host: str
    threads: int
    memory_limit: int


class Cluster:
    """Nothing here waits without also watching the scheduler, or for long without a way in for Ctrl-C."""

    def __init__(self, client: Any, timeout: float, local: LocalProcesses | None) -> None:
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError(
                "DaskEngine needs an address, or a distributed.Client that is open and blocking."
            )
        self.client: Any = client
        self.closed = False
        self.founders: set[str] = set()  # the workers that were there when work first started
        self.left_out: set[str] = set()
        self._address = client.scheduler.address
        self._timeout = timeout
        self._local = local
        self._members: dict[str, Member] = {}
        self._asked = -math.inf

    def close(self) -> None:
        self.closed = True

    def members(self) -> dict[str, Member]:
        """The workers by address, as of a moment ago."""
        if self.closed:
            raise RunError("The Dask engine is closed.")
        if time.monotonic() > self._asked + _POLL_SECONDS:
            if self._local:
                self._local.revive()
            self._members = {
                address: Member(info["host"], info["nthreads"], info["memory_limit"] or 0)
                for address, info in self._ask_scheduler().items()
                if info["status"] in _AT_WORK
            }
            self._asked = time.monotonic()
        return {address: member for address, member in self._members.items() if address not in self.left_out}

    def wait_for_workers(self, count: int = 1) -> dict[str, Member]:
        started, told = time.monotonic(), self._local is not None
        demand = None
        while True:
            members = self.members()
            waited = time.monotonic() - started
            if len(members) >= count:
                return members
            if waited > self._timeout:
                found = f"only {len(members)} of {count} workers" if members else "no usable workers"
                raise RunError(
                    f"{self._address}: the Dask cluster has had {found} for {self._timeout:g} seconds. "
                    "Start some, or wait longer with --cluster-timeout."
                )
            if demand is None and not members and not self._local:
                # An adaptive cluster starts workers only for tasks. This one is dropped with its future.
                with suppress(Exception):  # the next look at the members explains a lost scheduler
                    demand = self.client.submit(int, pure=False)
            if waited > _NOTICE_SECONDS and not told:
                log.info("Waiting for Dask workers at %s.", self._address)
                told = True
            time.sleep(_POLL_SECONDS / 5)

    def pause(self) -> None:
        """Give the scheduler time to notice what the driver just has."""
        time.sleep(_POLL_SECONDS)

    def ask(self, requests: Mapping[str, Any], *, through: Iterable[str] = ()) -> dict[str, Any]:
        """Send each worker its request. Raise `Lost` if any of them leaves, or any that they call."""
        replies = self.each(requests, lambda address: self.send(address, requests[address]), through)
        return {address: opened(reply, address) for address, reply in replies.items()}

    def each(
        self, addresses: Iterable[str], call: Callable[[str], Awaitable[Any]], through: Iterable[str] = ()
    ) -> dict[str, Any]:
        """Await `call` for all the workers at once."""
        addresses = list(addresses)
        needed = {*addresses, *through}

        async def call_one(address: str) -> Any:
            try:
                return await call(address)
            except Exception as error:  # a closing client, scheduler or worker fails in many ways
                raise Lost(f"the connection to {address} broke") from error

        async def call_all() -> list[Any]:
            return await asyncio.gather(*map(call_one, addresses))

        pending = self.start(call_all())
        try:
            while not concurrent.futures.wait([pending], _POLL_SECONDS).done:
                if gone := needed - self.members().keys():
                    raise Lost(f"{min(gone)} left the cluster")
        finally:
            pending.cancel()
        if pending.cancelled():
            raise Lost("the connection to the scheduler closed")
        return dict(zip(addresses, pending.result(), strict=True))

    async def send(self, address: str, request: Any) -> Any:
        """On many clusters a client can reach only the scheduler, which then passes the request on."""
        if self._local or self.client.direct_to_workers:
            return await self.client.rpc(address).weald(request=request)
        return await self.client.scheduler.proxy(msg={"op": "weald", "request": request}, worker=address)

    def start(self, coroutine: Any) -> "concurrent.futures.Future[Any]":
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self.client.loop.asyncio_loop)
        except RuntimeError:  # the client has closed, and its event loop with it
            coroutine.close()
            raise self._scheduler_lost() from None

    def _ask_scheduler(self) -> dict[str, Any]:
        async def identity() -> Any:
            return await self.client.scheduler.identity(n_workers=-1)

        deadline = time.monotonic() + self._timeout
        while self.client.status in ("running", "connecting") and time.monotonic() < deadline:
            pending = self.start(identity())
            while not concurrent.futures.wait([pending], _POLL_SECONDS).done:
                if time.monotonic() > deadline or self.client.status == "closed":
                    break
            if not pending.cancel() and pending.exception() is None:
                return dict(pending.result()["workers"])
            self.pause()
        raise self._scheduler_lost()

    def _scheduler_lost(self) -> RunError:
        return RunError(
            f"{self._address}: lost the Dask scheduler. It has stopped, or the network to it is down."
        )
