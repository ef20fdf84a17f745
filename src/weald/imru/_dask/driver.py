"""The driver's side of one job on a cluster: placing partitions, and trying a round until it is done."""

import asyncio
import concurrent.futures
import time
from contextlib import suppress
from typing import Any
from uuid import uuid4

from distributed import Future, get_worker
from distributed.protocol import to_serialize
from distributed.protocol.pickle import dumps

from weald._errors import RunError
from weald._log import log
from weald.imru._dask.cluster import Cluster
from weald.imru._dask.counters import Counters
from weald.imru._dask.host import round_request
from weald.imru._dask.messages import Failed, Lost
from weald.imru._dask.share import Recipe
from weald.imru._dask.spreading import Plan, spread
from weald.imru._dask.vetting import TRIES, faults, turn_away
from weald.imru._job import Continue, Job

_FREE_SECONDS = 1


class Driver:
    def __init__(self, job: Job, cluster: Cluster, counters: Counters) -> None:
        self._job = job
        self._cluster = cluster
        self._counters = counters
        self._token = uuid4().hex
        self._recipe = self._pickled(
            Recipe(len(job.partitions), job.load, job.reduce, job.input_codec, job.output_codec)
        )
        self._number = 0
        self._attempt = 0
        self._past: list[bytes] = []
        self._plan: Plan = {}
        self._settled: set[str] = set()  # workers that are vetted, and known to have their part of the plan
        self._holds: dict[str, Future] = {}
        self._keys: dict[str, str] = {}

    def run_round(self, step: Continue) -> Any:
        started = time.process_time()
        message = self._job.input_codec.encode(step.input)
        if not step.remembers:
            self._past.clear()
        output = self._job.output_codec.decode(self._persist(message))
        self._past.append(message)
        self._number += 1
        self._counters.rounds += 1
        self._counters.cpu_seconds += time.process_time() - started
        return output

    def close(self) -> None:
        """Free the mappers. A worker that misses this frees its own when it sees its hold released."""
        if self._cluster.closed or self._cluster.client.status != "running":
            return

        async def free_all() -> None:
            request = {"step": "free", "token": self._token}
            calls = (self._cluster.send(address, request) for address in self._holds)
            await asyncio.gather(*calls, return_exceptions=True)

        with suppress(RunError):
            pending = self._cluster.start(free_all())
            concurrent.futures.wait([pending], _FREE_SECONDS)
            pending.cancel()
        self._holds.clear()

    def _persist(self, message: bytes) -> bytes:
        for _ in range(TRIES):
            self._attempt += 1
            try:
                return self._try_round(message)
            except Failed as failure:
                raise failure.for_user() from None
            except Lost as loss:
                reason = str(loss)
            self._settled.clear()
            self._counters.retries += 1
            self._cluster.pause()
            self._cluster.members()  # a lost scheduler is the better explanation
            log.warning("Lost a Dask worker: %s. Rebuilding its part.", reason)
        raise RunError(
            f"Job {self._job.name!r} lost a worker {TRIES} times in one round; the last time, {reason}. "
            "Workers may be running out of memory, or unable to reach each other: see their logs."
        )

    def _try_round(self, message: bytes) -> bytes:
        past = self._past if self._place() else None
        route = list(self._plan)
        request = round_request(self._token, self._attempt, self._number, message, past) | {"route": route}
        self._counters.bytes_sent += len(message) + sum(map(len, past or ()))
        ((_, _, output),) = self._cluster.ask({route[0]: request}, through=route)[route[0]]
        self._counters.bytes_received += len(output)
        return output

    def _place(self) -> bool:
        """Fit the plan to the workers there are now. Say whether any mapper may need building."""
        members = self._cluster.wait_for_workers()
        if members.keys() == self._settled:
            return False
        if found := faults(self._cluster, members.keys() - self._settled, self._job.files):
            turn_away(self._cluster, found)
            return self._place()
        self._cluster.founders = self._cluster.founders or set(members)
        threads = {address: member.threads for address, member in members.items()}
        before, self._plan = self._plan, spread(len(self._job.partitions), threads, self._plan)
        self._holds = {
            address: held for address, held in self._holds.items() if address in members and not held.done()
        }
        changed = [
            address
            for address in self._plan.keys() | self._holds.keys()
            if address not in self._settled or self._plan.get(address) != before.get(address)
        ]
        for address in changed:
            if address not in self._holds:
                self._keys[address] = f"weald-{uuid4().hex}"
        self._cluster.ask({address: self._assignment(address) for address in changed})
        for address in changed:
            if address not in self._holds:
                self._hold(address)
        self._settled = set(members)
        return True

    def _assignment(self, address: str) -> dict[str, Any]:
        own = {index: self._job.partitions[index] for index in self._plan.get(address, ())}
        return {
            "step": "assign",
            "token": self._token,
            "name": self._job.name,
            "key": self._keys[address],
            "attempt": self._attempt,
            "recipe": to_serialize(self._recipe),
            "partitions": to_serialize(self._pickled(own)),
        }

    def _hold(self, address: str) -> None:
        """Tell the scheduler that the worker is not idle, and the worker that the driver lives."""

        def hold(token: str) -> None:  # nested, so sent by value: the scheduler need not have Weald
            get_worker().extensions["weald"].hold(token)

        key = self._keys[address]
        try:
            self._holds[address] = self._cluster.client.submit(hold, self._token, key=key, workers=[address])
        except Exception as error:
            raise Lost("the connection to the scheduler broke") from error

    def _pickled(self, value: Any) -> bytes:
        try:
            return dumps(value)
        except Exception as error:
            raise TypeError(
                f"Job {self._job.name!r} cannot go to Dask workers ({error}). "
                "Its partitions, load, reduce and codecs must be picklable."
            ) from error
