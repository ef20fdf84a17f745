"""The interface that every writer has."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any, Self

from weald._errors import InputError
from weald._files import StrPath


class Writer(ABC):
    """A sink for records. Its file appears on `close`, and not at all if its `with` block fails."""

    def __init__(self, path: StrPath, header: Any = None) -> None:
        self.path, self.header = path, header
        self._resources = ExitStack()
        self._count = 0
        self._closed = False

    @abstractmethod
    def put(self, record: Any) -> None:
        """For subclasses: store one record, or raise ValueError with the reason why it cannot be."""

    def write(self, record: Any) -> None:
        if self._closed:
            raise ValueError("This writer is closed.")
        try:
            self.put(record)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{self.path}: cannot write record {self._count + 1:,}: {error}.") from error
        self._count += 1

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._closed = True
        self._resources.__exit__(kind, error, traceback)


def require_type(record: Any, record_type: Any) -> None:
    """Go by the message's name, so that Nucleus's and TensorFlow's own classes pass."""
    name = record_type.DESCRIPTOR.name
    if type(record) is not record_type and type(record).__name__ != name:
        raise TypeError(f"This writer takes {name} records, not {type(record).__name__}.")
