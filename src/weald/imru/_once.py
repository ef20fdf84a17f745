"""A job of one round."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from weald.imru._engine import Engine
from weald.imru._job import Continue, Done, Job


def once(
    engine: Engine,
    name: str,
    partitions: Sequence[Any],
    work: Callable[[Any], Any],
    reduce: Callable[[Any, Any], Any],
    files: Sequence[str] = (),
) -> Any:
    """Reduce `work(partition)` over one or more partitions. Outputs must suit the default codec.

    After a lost worker, `work` can run on a partition for a second time.
    """
    job = Job(
        name=name,
        partitions=partitions,
        load=partial(_load, work),
        reduce=reduce,
        update=_OneRound(),
        files=files,
    )
    (result,) = engine.run(job)
    return result


def _load(work: Callable[[Any], Any], partition: Any) -> Callable[[Any], Any]:
    return lambda _: work(partition)


class _OneRound:
    def start(self) -> Continue:
        return Continue(None)

    def update(self, reduced: Any) -> Done:
        return Done(reduced)
