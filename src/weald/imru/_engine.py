"""The loop of rounds, which every engine shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from copy import deepcopy
from itertools import count
from typing import Any, Self

from weald._errors import RunError
from weald._memory import format_size
from weald.imru._job import Continue, Done, Job

Round = Callable[[Continue], Any]


class Engine(ABC):
    """Runs jobs. Use one in a `with` block, or call `close`."""

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many mappers can run at once."""

    @property
    def remote(self) -> bool:
        """Whether mappers live in other processes."""
        return False

    @property
    def memory(self) -> int | None:
        """The least bytes that one running mapper may count on, or None when it runs in this process."""
        return None

    def run(self, job: Job) -> Generator[Any, None, None]:
        """Yield the job's results as they come, the final one last.

        The job advances only while the iterator is read. Closing that stops it and frees its mappers.
        """
        step = _checked(job, job.update.start())
        if isinstance(step, Continue):
            if len(job.partitions) == 0:
                raise ValueError(f"Job {job.name!r} has no partitions.")
            with self._rounds(job) as run_round:
                for finished in count():
                    if isinstance(step, Done):
                        break
                    if step.result is not None:
                        yield deepcopy(step.result)  # the update may go on to change it in place
                    if finished >= job.max_rounds:
                        raise RunError(
                            f"Job {job.name!r} is not done after {finished:,} rounds, its max_rounds."
                        )
                    step = _checked(job, job.update.update(run_round(step)))
        yield step.result

    def close(self) -> None:  # noqa: B027
        """Stop the threads or processes that the engine started."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _workers_hold(self) -> int:
        """The bytes that other processes take out of this one's limit on memory."""
        return 0

    def _too_little(self, needed: int, driver_needs: int) -> str:
        """What to tell a user whose mappers each need more than `memory`."""
        return (
            f"This run needs at least {format_size(needed)} of free memory for each of a worker's threads, "
            "and a worker has less. Give the workers more memory or fewer threads."
        )

    @abstractmethod
    def _rounds(self, job: Job) -> AbstractContextManager[Round]:
        """Hold the job's mappers, and give the function from a step to its round's reduced output."""


def _checked(job: Job, step: object) -> Continue | Done:
    if not isinstance(step, Continue | Done):
        raise TypeError(
            f"The update of job {job.name!r} must return Continue or Done, not {type(step).__name__}."
        )
    return step
