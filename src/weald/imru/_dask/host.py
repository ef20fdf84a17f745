"""What a Dask worker does for the driver and for other workers."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

import psutil
from distributed import Worker, get_worker, secede
from distributed.protocol import to_serialize

import weald
from weald._memory import available
from weald.imru._dask.messages import Lost, opened, sealed
from weald.imru._dask.share import Nodes, Share

_POLL_SECONDS = 0.25


def greet(version: str, dask_worker: Worker) -> dict[str, Any]:
    """Start serving, if the driver has this version. Other versions call this: keep its name and form."""
    if version == weald.__version__ and "weald" not in dask_worker.extensions:
        host = dask_worker.extensions["weald"] = _Host(dask_worker)
        dask_worker.handlers["weald"] = host.handle
    return {"version": weald.__version__, "free": available(), "used": psutil.Process().memory_info().rss}


def hold(token: str) -> None:
    """The Dask task that stands for a job on one worker, and frees its mappers if the driver dies.

    It also shows the scheduler that the worker is not idle. It takes none of the worker's threads.
    """
    worker = get_worker()
    host = worker.extensions["weald"]
    if share := host.shares.get(token):
        key = worker.get_current_task()
        secede()
        while not share.closed.wait(_POLL_SECONDS):
            task = worker.state.tasks.get(key)
            if task is None or task.state == "cancelled":
                worker.loop.add_callback(host.free, token)
                return


def packed(nodes: Nodes) -> list[Any]:
    return [[*span, to_serialize(data)] for span, data in nodes.items()]


class _Host:
    def __init__(self, worker: Worker) -> None:
        self.shares: dict[str, Share] = {}
        self._worker = worker

    async def handle(self, request: dict[str, Any]) -> dict[str, Any]:
        steps: dict[str, Any] = {
            "check": self._check,
            "assign": self._assign,
            "round": self._round,
            "free": self.free,
        }
        arguments = {key: value for key, value in request.items() if key != "step"}
        return await sealed(steps[request["step"]](**arguments), self._worker.address)

    async def free(self, token: str) -> None:
        if share := self.shares.pop(token, None):
            share.close()

    def close(self) -> None:
        """Dask calls this as the worker stops."""
        while self.shares:
            self.shares.popitem()[1].close()

    async def _check(self, files: Sequence[tuple[str, int | None]]) -> str | None:
        return await asyncio.to_thread(_fault_in, files)

    async def _assign(self, token: str, name: str, attempt: int, recipe: bytes, partitions: bytes) -> None:
        if token not in self.shares:
            self.shares[token] = Share(name, self._worker.address, self._worker.state.nthreads)
        await self.shares[token].assign(attempt, recipe, partitions)

    async def _round(
        self, token: str, attempt: int, number: int, message: bytes, past: Any, route: Sequence[str]
    ) -> list[Any]:
        """Run a round on the workers of `route`, of which this is the first."""
        if token not in self.shares:
            raise Lost(f"{self._worker.address} no longer has the job")
        share = self.shares[token]
        if len(route) == 1 and len(nodes := await share.outputs(attempt, number, message, past)) == 1:
            return packed(nodes)
        request = round_request(token, attempt, number, message, past)
        tree = share.new_tree()

        async def from_branch(branch: Sequence[str]) -> None:
            reply = await self._worker.rpc(branch[0]).weald(request=request | {"route": branch})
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
