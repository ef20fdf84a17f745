"""What a job is: map, reduce and update."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from weald.imru._codec import Codec, PlainCodec


@dataclass(frozen=True)
class Continue:
    """Run another round on `input`, after handing out `result` unless it is None.

    With `remembers`, the mappers rely on what the last round's input did to them. A mapper that
    has to be rebuilt is then first given every input since the last round that did not remember.
    """

    input: Any
    result: Any = None
    remembers: bool = False


@dataclass(frozen=True)
class Done:
    """End the job with `result`."""

    result: Any


class Update(Protocol):
    """The driver's side of a job. It never leaves the driver."""

    def start(self) -> Continue | Done: ...

    def update(self, reduced: Any) -> Continue | Done: ...


@dataclass(frozen=True, kw_only=True)
class Job:
    """An iterative map, reduce and update.

    `load` runs where the work does. It turns one of `partitions`, a small description such as a path
    and a range, into a mapper: a function from a round's input to an output, kept between rounds.
    `reduce` joins the outputs of two neighbouring runs of partitions, the earlier one first.
    `files` are the paths that every worker must be able to read.
    The codecs turn a round's input, and the outputs of mappers and of `reduce`, into bytes and back.
    """

    name: str
    partitions: Sequence[Any]
    load: Callable[[Any], Callable[[Any], Any]]
    reduce: Callable[[Any, Any], Any]
    update: Update
    files: Sequence[str] = ()
    max_rounds: int = 10_000
    input_codec: Codec = field(default_factory=PlainCodec)
    output_codec: Codec = field(default_factory=PlainCodec)
