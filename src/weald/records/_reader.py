"""The interface that every reader has."""

import operator
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from weald._errors import InputError, a_few
from weald.records._regions import OPEN_END, Region, parse_region


class Records(Iterator[Any]):
    """One pass over a reader's records. Leaving its `with` block, or closing the reader, ends it."""

    def __init__(self, records: Iterable[Any]) -> None:
        self._records = iter(records)
        self._failure: Exception | None = None
        self.finished = False

    def __next__(self) -> Any:
        if self._failure is not None:
            raise self._failure
        try:
            return next(self._records)
        except StopIteration:
            self.finished = True
            raise
        except (ValueError, OSError) as error:
            self._failure = error  # a generator that has failed would look finished next time
            raise

    def close(self) -> None:
        self._failure = ValueError("This iterator, or its reader, is closed.")
        if close := getattr(self._records, "close", None):
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Reader(ABC):
    """A source of records. A subclass defines `read_all`, and `read_region` if it has an index."""

    header: Any = None
    _closed = False
    _cursor: Records | None = None
    _passes: "weakref.WeakSet[Records] | None" = None

    @abstractmethod
    def read_all(self) -> Iterable[Any]:
        """For subclasses: yield every record, from the first, each time that it is called."""

    def read_region(self, region: Any) -> Iterable[Any]:
        """For subclasses: yield the records that overlap `region`, which has a `Range`'s three fields."""
        raise NotImplementedError("This format has no index, so it cannot be queried. Iterate over it.")

    def iterate(self) -> Records:
        """Every record, lazily and in file order. Each call starts at the first, and passes may overlap."""
        self._require_open()
        return self._track(self.read_all())

    def query(self, region: Any) -> Any:
        """The records that overlap a 0-based, half-open `Range`, or 1-based text such as `chr1:501-900`."""
        self._require_open()
        return self._track(self.read_region(as_region(region, self._contig_lengths())))

    def close(self) -> None:
        self._closed = True
        for records in list(self._passes or ()):
            records.close()

    def __iter__(self) -> Records:
        """A new pass, unless `next(reader)` has begun one: then the rest of that."""
        return self._cursor if self._cursor and not self._cursor.finished else self.iterate()

    def __next__(self) -> Any:
        self._cursor = self._cursor or self.iterate()
        return next(self._cursor)

    def __enter__(self) -> Self:
        self._require_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _contig_lengths(self) -> Mapping[str, int]:
        return {}

    def _require_open(self) -> None:
        if self._closed:
            raise ValueError("This reader is closed.")

    def _track(self, records: Iterable[Any]) -> Records:
        if self._passes is None:
            self._passes = weakref.WeakSet()
        tracked = records if isinstance(records, Records) else Records(records)
        self._passes.add(tracked)
        return tracked


def as_region(region: Any, contigs: Mapping[str, int]) -> Region:
    if isinstance(region, str):
        return parse_region(region, contigs)
    name, start, end = region.reference_name, operator.index(region.start), operator.index(region.end)
    if not 0 <= start < end:
        raise InputError(f"The range {name} [{start}, {end}) holds no base. It needs 0 <= start < end.")
    return Region(name, start, min(end, OPEN_END))


def require_contig(source: object, name: str, contigs: Mapping[str, int]) -> None:
    if name not in contigs:
        known = f"Its contigs are {a_few(contigs)}." if contigs else "It has none."
        raise InputError(f"{source}: there is no contig {name!r}. {known}")
