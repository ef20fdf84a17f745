"""One worker's share of one job: its mappers, and its part of each round."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from distributed.protocol.pickle import loads
from distributed.threadpoolexecutor import ThreadPoolExecutor

from weald.imru._codec import Codec
from weald.imru._dask.messages import Lost, users_code
from weald.imru._tree import Span, Tree

Nodes = dict[Span, bytes]
_NOT_BUILT: tuple[Any, int] = (None, -1)


@dataclass(frozen=True)
class Recipe:
    """All of a job that goes to every worker."""

    count: int
    load: Callable[[Any], Callable[[Any], Any]]
    reduce: Callable[[Any, Any], Any]
    input_codec: Codec
    output_codec: Codec


class Share:
    """When a round is tried again, the outputs made here are used again, so no mapper sees it twice."""

    recipe: Recipe

    def __init__(self, name: str, address: str, threads: int) -> None:
        self.closed = threading.Event()
        self._title = f"Job {name!r} failed on {address}"
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="weald-mapper")
        self._turn = asyncio.Lock()
        self._attempt = 0
        self._partitions: dict[int, Any] = {}
        self._mappers: dict[int, tuple[Any, int]] = {}  # each with the round that it expects next
        self._round = -1
        self._outputs: Nodes = {}

    def close(self) -> None:
        self.closed.set()
        self._pool.shutdown(wait=False)
        self._partitions, self._mappers, self._outputs = {}, {}, {}

    async def assign(self, attempt: int, recipe: bytes, partitions: bytes) -> None:
        def unpack() -> tuple[Recipe, dict[int, Any]]:
            with self._blame("while unpacking the job"):
                return loads(recipe), loads(partitions)

        async with self._turn:
            self._begin(attempt)
            self.recipe, own = await self.in_thread(unpack)
            self._partitions = own
            self._mappers = {index: kept for index, kept in self._mappers.items() if index in own}
            self._outputs = {
                span: output for span, output in self._outputs.items() if own.keys() >= set(range(*span))
            }

    async def outputs(self, attempt: int, number: int, message: bytes, past: Sequence[bytes] | None) -> Nodes:
        """Round `number` on these partitions, reduced as far as they allow. `past` is for rebuilding."""
        async with self._turn:
            self._begin(attempt)
            if number != self._round:
                self._round, self._outputs = number, {}
            todo = self._partitions.keys() - {index for span in self._outputs for index in range(*span)}
            tree = self.new_tree()
            await self._map_all(sorted(todo), lambda index: self._map(index, tree, number, message, past))
            self._outputs = self._outputs | await self.in_thread(self.encoded, tree)
            return self._outputs

    def new_tree(self) -> Tree:
        return Tree(self.recipe.count, self.recipe.reduce)

    def merge(self, tree: Tree, nodes: Nodes) -> None:
        with self._blame("in the reduce"):
            for span, data in nodes.items():
                tree.add(span, self.recipe.output_codec.decode(data))

    def encoded(self, tree: Tree) -> Nodes:
        with self._blame("while encoding a reduced output"):
            return {span: self.recipe.output_codec.encode(value) for span, value in tree.nodes.items()}

    def in_thread(self, function: Callable[..., Any], *args: Any) -> "asyncio.Future[Any]":
        return asyncio.get_running_loop().run_in_executor(self._pool, function, *args)

    async def _map_all(self, indices: list[int], work: Callable[[int], None]) -> None:
        """Start no mapper after an error, and let none outlast the call."""
        errors: list[Exception] = []

        def guarded(index: int) -> None:
            try:
                if not errors and not self.closed.is_set():
                    work(index)
            except Exception as error:
                errors.append(error)

        await asyncio.gather(*(self.in_thread(guarded, index) for index in indices))
        if errors:
            raise errors[0]

    def _map(self, index: int, tree: Tree, number: int, message: bytes, past: Sequence[bytes] | None) -> None:
        recipe, mappers = self.recipe, self._mappers
        mapper, expected = mappers.pop(index, _NOT_BUILT)
        if expected != number and past is None:
            raise Lost(f"the mapper of partition {index} has to be rebuilt")
        with self._blame(f"in partition {index}"):
            if expected != number:
                del mapper
                mapper = recipe.load(self._partitions[index])
                for earlier in past or ():
                    mapper(recipe.input_codec.decode(earlier))
            data = recipe.output_codec.encode(mapper(recipe.input_codec.decode(message)))
        mappers[index] = mapper, number + 1
        self.merge(tree, {(index, index + 1): data})

    def _begin(self, attempt: int) -> None:
        """A request that the driver gave up on can still arrive, when a cut link comes back."""
        if attempt < self._attempt:
            raise Lost("the request is out of date")
        self._attempt = attempt

    def _blame(self, where: str) -> AbstractContextManager[None]:
        return users_code(f"{self._title}, {where}")
