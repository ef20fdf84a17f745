"""Several computations that share each pass over the calls.

Each is plain code on a thread of its own. When it asks for a product it waits until all the others have asked
too, or have ended. One pass then answers them all.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_WAKE_SECONDS = 0.2  # a signal that lands on another thread does not wake the main one


class SharedPasses:
    """`run_pass` answers a list of requests. Between passes, up to `threads` computations run at once."""

    def __init__(self, run_pass: Callable[[list[Any]], list[Any]], threads: int) -> None:
        self._run_pass, self._turns = run_pass, threading.Semaphore(threads)
        self._own = threading.local()

    def ask(self, request: Any) -> Any:
        if not hasattr(self._own, "events"):
            return self._run_pass([request])[0]
        answer: Future[Any] = Future()
        self._own.events.put((request, answer))
        self._turns.release()
        try:
            while not self._own.stopped.is_set():
                try:
                    return answer.result(_WAKE_SECONDS)
                except TimeoutError:
                    continue
            raise CancelledError
        finally:
            self._turns.acquire()

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if len(items) < 2:
            return list(map(work, items))
        events: SimpleQueue[Any] = SimpleQueue()
        stopped, results = threading.Event(), [Future[Result]() for _ in items]

        def compute(item: Item, result: Future[Result]) -> None:
            self._own.events, self._own.stopped = events, stopped
            try:
                with self._turns:
                    result.set_result(work(item))
            except BaseException as error:
                result.set_exception(error)
            events.put(None)

        for pair in zip(items, results, strict=True):
            threading.Thread(target=compute, args=pair, daemon=True).start()
        try:
            running = len(items)
            while waiting := [event for _ in range(running) if (event := _next(events)) is not None]:
                requests, answers = zip(*waiting, strict=True)
                for answer, found in zip(answers, self._run_pass(list(requests)), strict=True):
                    answer.set_result(found)
                running = len(waiting)
        finally:
            stopped.set()
        return [result.result() for result in results]


def _next(events: SimpleQueue[Any]) -> Any:
    while True:
        try:
            return events.get(timeout=_WAKE_SECONDS)
        except Empty:
            continue
