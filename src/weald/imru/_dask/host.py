"""What a Dask worker does for the driver and for other workers."""

import asyncio
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

import psutil
from distributed import Worker, secede
from distributed.protocol import to_serialize

import weald
from weald._memory import available
from weald.imru._dask.messages import Lost, opened, sealed
from weald.imru._dask.share import Nodes, Share

_POLL_SECONDS = 0.25
_HOLD_ARRIVAL_SECONDS = 15

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def greet(version: str, dask_worker: Worker) -> dict[str, Any]:
    """Start serving, if the driver has this version. Other versions call this: keep its name and form."""
    if version == weald.__version__ and "weald" not in dask_worker.extensions:
        host = dask_worker.extensions["weald"] = _Host(dask_worker)
        dask_worker.handlers["weald"] = host.handle
    memory = {"free": available(), "used": psutil.Process().memory_info().rss}
    return {"version": weald.__version__, "python": PYTHON} | memory


def packed(nodes: Nodes) -> list[Any]:
    return [[*span, to_serialize(data)] for span, data in nodes.items()]


class _Host:
    def __init__(self, worker: Worker) -> None:
        self._shares: dict[str, Share] = {}
        self._worker = worker
        self._watches: dict[str, asyncio.Task[None]] = {}

    async def handle(self, request: dict[str, Any]) -> dict[str, Any]:
        steps: dict[str, Any] = {
            "check": self._check,
            "assign": self._assign,
            "round": self._round,
            "free": self._free,
        }
        arguments = {key: value for key, value in request.items() if key != "step"}
        return await sealed(steps[request["step"]](**arguments), self._worker.address)

    def hold(self, token: str) -> None:
        """The body of the Dask task that stands for a job here. It takes none of the worker's threads."""
        if share := self._shares.get(token):
            secede()
            share.closed.wait()

    def close(self) -> None:
        """Dask calls this as the worker stops."""
        for token in list(self._shares):
            self._drop(token)

    async def _free(self, token: str) -> None:
        self._drop(token)

    def _drop(self, token: str) -> None:
        if share := self._shares.pop(token, None):
            share.close()
            self._watches.pop(token).cancel()

    async def _watch(self, token: str, key: str) -> None:
        """Free a job when its hold is gone or never comes: the scheduler drops those of a dead driver."""
        deadline = time.monotonic() + _HOLD_ARRIVAL_SECONDS
        while True:
            task = self._worker.state.tasks.get(key)
            if task is not None and task.state != "cancelled":
                deadline = 0
            elif task is not None or time.monotonic() > deadline:
                return self._drop(token)
            await asyncio.sleep(_POLL_SECONDS)

    async def _check(self, files: Sequence[tuple[str, int | None]]) -> str | None:
        return await asyncio.to_thread(_fault_in, files)

    async def _assign(
        self, token: str, name: str, key: str, attempt: int, recipe: bytes, partitions: bytes
    ) -> None:
        if token not in self._shares:
            self._shares[token] = Share(name, self._worker.address, self._worker.state.nthreads)
        if token in self._watches:
            self._watches[token].cancel()
        self._watches[token] = asyncio.create_task(self._watch(token, key))
        await self._shares[token].assign(attempt, recipe, partitions)

    async def _round(
        self, token: str, attempt: int, number: int, message: bytes, past: Any, route: Sequence[str]
    ) -> list[Any]:
        """Run a round on the workers of `route`, of which this is the first."""
        if token not in self._shares:
            raise Lost(f"{self._worker.address} no longer has the job")
        share = self._shares[token]
        if len(route) == 1 and len(nodes := await share.outputs(attempt, number, message, past)) == 1:
            return packed(nodes)
        request = round_request(token, attempt, number, message, past)
        tree = share.new_tree()

        async def from_branch(branch: Sequence[str]) -> None:
            try:
                reply = await self._worker.rpc(branch[0]).weald(request=request | {"route": branch})
            except OSError as error:
                raise Lost(f"the connection to {branch[0]} from {self._worker.address} broke") from error
            nodes = {(start, stop): data for start, stop, data in opened(reply, branch[0])}
            await share.in_thread(share.merge, tree, nodes)

        async def from_here() -> None:
            await share.in_thread(share.merge, tree, await share.outputs(attempt, number, message, past))

        await asyncio.gather(*map(from_branch, branches(route)), from_here())
        return packed(await share.in_thread(share.encoded, tree))


def round_request(token: str, attempt: int, number: int, message: bytes, past: Any) -> dict[str, Any]:
    return {
        "step": "round",
        "token": token,
        "attempt": attempt,
        "number": number,
        "message": to_serialize(message),
        "past": None if past is None else [to_serialize(earlier) for earlier in past],
    }


def branches(route: Sequence[str]) -> list[Sequence[str]]:
    """Cut all but the first into runs of 1, 2, 4 and so on, the longest first, as the reduce pairs them."""
    return [route[1 << power : 2 << power] for power in reversed(range((len(route) - 1).bit_length()))]


def _fault_in(files: Sequence[tuple[str, int | None]]) -> str | None:
    for path, size in files:
        if not os.access(path, os.R_OK):
            return f"cannot read {path}"
        if size is not None and os.path.getsize(path) != size:
            return f"has another file at {path} (its size is not {size:,} bytes)"
    return None
