"""Which traits of a run are events, and the column that has the time to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from weald._errors import InputError
from weald._frames.table_file import TableFile
from weald._frames.text.head import plain_name
from weald._log import log

_ENDINGS = ("time", "years", "months", "days", "followup")


@dataclass(frozen=True)
class Times:
    """`--time years` is `for_all` traits, and `--time died=years,stroke=days` gives them `by_trait`."""

    for_all: str | None = None
    by_trait: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, given: str, file: TableFile) -> Self:
        """A name that is a column's is never taken for a list."""
        if plain_name(given) in map(plain_name, file.names):
            return cls(given)
        pairs = [[side.strip() for side in item.split("=")] for item in given.strip(", ").split(",")]
        if any(len(pair) != 2 or not all(pair) for pair in pairs):
            raise InputError(
                f"--time {given}: join each event to its own time, as in --time died=years,stroke=days."
            )
        named = [(file.names[file.find(event)], file.names[file.find(time)]) for event, time in pairs]
        if len(dict(named)) < len(named):
            raise InputError(f"--time {given}: an event is named twice. Give each one time.")
        return cls(None, tuple(named))

    @property
    def columns(self) -> list[str]:
        return [time for _, time in self.by_trait] if self.for_all is None else [self.for_all]

    def to(self, trait: str) -> str | None:
        """`trait` is spelt as in the file."""
        return dict(self.by_trait).get(trait, self.for_all)


def warn_of_times(traits: Sequence[str]) -> None:
    """Among every column of a file, one such as `death_years` beside `death` is seldom a measurement."""
    by_name = {plain_name(name): name for name in traits}
    pairs = [
        f"{name}={by_name[key]}"
        for plain, name in by_name.items()
        for key in (*(plain + ending for ending in _ENDINGS), f"timeto{plain}")
        if key in by_name
    ]
    if pairs:
        log.warning(
            "Some columns look like times to an event, but are studied as measurements. If they are such "
            f"times, add --time {','.join(pairs)}."
        )
