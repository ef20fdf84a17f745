"""A job whose rounds are called one by one, for an algorithm that is plainer as a loop than as an update."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from weald.imru._engine import Engine
from weald.imru._job import Continue, Job


@contextmanager
def rounds(
    engine: Engine,
    name: str,
    partitions: Sequence[Any],
    load: Callable[[Any], Callable[[Any], Any]],
    reduce: Callable[[Any, Any], Any],
    files: Sequence[str] = (),
) -> Iterator[Callable[..., Any]]:
    """Give a function that runs a round on its keywords, and returns the reduced output. Mappers are kept."""
    update = _Relay()
    job = Job(
        name=name,
        partitions=partitions,
        load=load,
        reduce=reduce,
        update=update,
        files=files,
        max_rounds=2**62,
    )
    with closing(engine.run(job)) as results:

        def run(**message: Any) -> Any:
            update.message.clear()
            update.message.update(message)
            return next(results)

        yield run


class _Relay:
    """An engine hands out a result before it reads the next input, so the caller can fill that
    in meanwhile.
    """

    def __init__(self) -> None:
        self.message: dict[str, Any] = {}

    def start(self) -> Continue:
        return Continue(self.message)

    def update(self, reduced: Any) -> Continue:
        return Continue(self.message, reduced)
