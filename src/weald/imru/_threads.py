"""The engine for one machine: threads that share every message."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from queue import Empty, SimpleQueue
from typing import Any

from weald._errors import InputError
from weald._memory import cores
from weald.imru._engine import Engine, Round
from weald.imru._job import Continue, Job
from weald.imru._tree import Tree

# A signal that lands on another thread does not wake this one, so no wait lasts longer than this.
_WAKE_SECONDS = 0.2


class ThreadsEngine(Engine):
    """Runs up to `threads` mappers at once, by default one for each core that the process may use.

    No message is copied, so a mapper must leave its input as it found it.
    """

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}.")
        self._threads = threads or cores()

    @property
    def workers(self) -> int:
        return self._threads

    @contextmanager
    def _rounds(self, job: Job) -> Iterator[Round]:
        count = len(job.partitions)
        mappers: dict[int, Any] = {}
        crew = _Crew(min(self._threads, count))

        def run_round(step: Continue) -> Any:
            tree = Tree(count, job.reduce)

            def run_mapper(index: int) -> None:
                if index not in mappers:
                    mappers[index] = job.load(job.partitions[index])
                tree.add((index, index + 1), mappers[index](step.input))

            crew.run(run_mapper, count)
            return tree.root()

        try:
            yield run_round
        finally:
            crew.dismiss()
            mappers.clear()


def given_or_threads(engine: Engine | None, threads: int | None = None) -> AbstractContextManager[Engine]:
    """The caller's engine, which stays open, or else threads."""
    return ThreadsEngine(threads) if engine is None else nullcontext(engine)


class _Crew:
    """Threads that take a round's partitions in order, each the next that nobody has.

    They are daemons, which those of a ThreadPoolExecutor are not: after Ctrl-C the process can end
    without waiting for a long mapper.
    """

    def __init__(self, size: int) -> None:
        self._orders: SimpleQueue[Callable[[int], None] | None] = SimpleQueue()
        self._reports: SimpleQueue[None] = SimpleQueue()
        self._todo: deque[int] = deque()
        self._errors: dict[int, BaseException] = {}
        self._threads = [
            threading.Thread(target=self._serve, name="weald-mapper", daemon=True) for _ in range(size)
        ]
        for thread in self._threads:
            thread.start()

    def run(self, work: Callable[[int], None], count: int) -> None:
        """Call `work` on each number below `count`. Of several errors, raise the lowest number's."""
        self._todo.extend(range(count))
        for _ in self._threads:
            self._orders.put(work)
        busy = len(self._threads)
        while busy:
            try:
                self._reports.get(timeout=_WAKE_SECONDS)
            except Empty:
                continue
            busy -= 1
        if self._errors:
            raise self._errors[min(self._errors)]

    def dismiss(self) -> None:
        """End each thread once it is idle. Only an interrupted round leaves any that are not."""
        self._todo.clear()
        for _ in self._threads:
            self._orders.put(None)

    def _serve(self) -> None:
        while work := self._orders.get():
            self._drain(work)
            del work
            self._reports.put(None)

    def _drain(self, work: Callable[[int], None]) -> None:
        while True:
            try:
                index = self._todo.popleft()
            except IndexError:
                return
            try:
                work(index)
            except BaseException as error:
                self._errors[index] = error
                self._todo.clear()
