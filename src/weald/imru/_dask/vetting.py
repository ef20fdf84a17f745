"""Whether workers can take a job, and how much memory they have for it."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import psutil

import weald
from weald._errors import InputError, RunError, a_few
from weald._log import log
from weald.imru._dask.cluster import Cluster
from weald.imru._dask.host import PYTHON, greet
from weald.imru._dask.messages import Lost

TRIES = 10
_USABLE = 0.8  # of a worker's limit: Dask pauses a worker there, and kills it at 0.95
_LOADED_WORKER = 224 << 20  # a fresh one holds far less, until it imports its libraries and kernels
_NAMED = 20


def faults(cluster: Cluster, addresses: Iterable[str], files: Sequence[str]) -> dict[str, str]:
    """What is wrong with each of these workers that cannot take a job on `files`."""
    greetings = _greet(cluster, addresses)
    found = _version_faults(greetings)
    sizes = [
        (path, os.path.getsize(path) if os.path.isfile(path) else None)
        for path in map(os.fspath, files)
        if "://" not in path
    ]
    if sizes:
        checks = {address: {"step": "check", "files": sizes} for address in greetings if address not in found}
        found |= {address: fault for address, fault in cluster.ask(checks).items() if fault}
    return found


def turn_away(cluster: Cluster, found: Mapping[str, str]) -> None:
    """Refuse to work, unless the faults are only those of latecomers that the others can do without."""
    if not cluster.founders or cluster.founders & found.keys() or cluster.members().keys() <= found.keys():
        raise _refusal(found)
    for address, fault in found.items():
        log.warning("Leaving out the Dask worker %s, which %s.", address, fault)
    cluster.left_out |= found.keys()


def _refusal(found: Mapping[str, str]) -> InputError:
    alike = defaultdict(list)
    for address, fault in sorted(found.items()):
        alike[fault].append(address)
    lines = [f"  {a_few(addresses, _NAMED)}: {fault}" for fault, addresses in alike.items()]
    remedy = (
        f"Each worker needs Weald {weald.__version__} on Python {PYTHON}, "
        "and the input at the same absolute path."
    )
    return InputError("\n".join(["Some Dask workers cannot take the job.", *lines, remedy]))


def thread_memory(cluster: Cluster) -> tuple[int, int]:
    """The bytes for one thread on the tightest worker, and those that all workers and the driver hold."""
    for _ in range(TRIES):
        members = cluster.wait_for_workers()
        try:
            greetings = _greet(cluster, members)
            break
        except Lost:
            cluster.pause()
    else:
        raise RunError("The Dask workers do not answer. Check that the scheduler can reach their ports.")
    if found := _version_faults(greetings):
        turn_away(cluster, found)
        return thread_memory(cluster)
    neighbours: Counter[str] = Counter()
    for member in members.values():
        neighbours[member.host] += member.threads
    rooms = []
    for address, member in members.items():
        rooms.append(greetings[address]["free"] / neighbours[member.host])
        if member.memory_limit:
            rooms.append((_USABLE * member.memory_limit - greetings[address]["used"]) / member.threads)
    held = sum(max(greeting["used"], _LOADED_WORKER) for greeting in greetings.values())
    return int(min(rooms)), held + psutil.Process().memory_info().rss


def _greet(cluster: Cluster, addresses: Iterable[str]) -> dict[str, Any]:
    async def call(address: str) -> Any:
        replies = await cluster.client.run(greet, weald.__version__, workers=[address], on_error="return")
        reply = replies[address]
        if isinstance(reply, OSError):
            raise reply
        return {"version": None, "error": reply} if isinstance(reply, Exception) else reply

    return cluster.each(addresses, call)


def _version_faults(greetings: Mapping[str, Any]) -> dict[str, str]:
    """Code that is pickled by value would crash a worker on another minor release of Python."""
    found = {}
    for address, reply in greetings.items():
        if not reply["version"]:
            found[address] = f"cannot load Weald ({reply['error']})"
        elif reply["version"] != weald.__version__:
            found[address] = f"has Weald {reply['version']}"
        elif reply["python"] != PYTHON:
            found[address] = f"has Python {reply['python']}"
    return found
