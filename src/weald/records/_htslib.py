"""What the readers that sit on htslib share: its silence, its handles, and errors that name the record."""

import os
import sys
import threading
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import pysam

from weald._errors import InputError
from weald._files import StrPath
from weald._log import log
from weald._opening import is_gzip, lacks_bgzf_end, raw_tail, read_lines
from weald.records._paths import local_file
from weald.records._reader import Reader, require_contig
from weald.records._regions import Region

HTSLIB_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    IndexError,
    OverflowError,
    NotImplementedError,
    MemoryError,
    AssertionError,
)
LAST_POSITION = 2**31 - 1  # that pysam can query
_INDEX_SLACK = 3600  # seconds: copying a folder can leave an index a little older than its file
_hooks = threading.RLock()


def silence() -> None:
    """htslib has one verbosity for the process, and would print beside the error that we raise."""
    pysam.set_verbosity(0)


@contextmanager
def _without_remarks() -> Iterator[None]:
    """pysam warns of a missing end marker, and prints a traceback as it drops a file that failed to open."""
    with _hooks, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no BGZF EOF marker")
        saved = sys.excepthook, sys.unraisablehook
        sys.excepthook, sys.unraisablehook = lambda *_: None, lambda _: None
        try:
            yield
        finally:
            sys.excepthook, sys.unraisablehook = saved


@contextmanager
def opening(path: StrPath, problem: str) -> Iterator[None]:
    """Turn htslib's refusal to open something into one error."""
    silence()
    with _without_remarks():
        try:
            yield
        except InputError:
            raise
        except UnicodeDecodeError:
            raise InputError(f"{path}: its header is not UTF-8 text. Save it as UTF-8.") from None
        except HTSLIB_ERRORS:
            raise InputError(f"{path}: {problem}.") from None


def discard(handle: Any) -> None:
    """After a failed read htslib fails to close as well, which is no news."""
    with suppress(OSError, TypeError):
        handle.close()


def find_index(path: StrPath, suffixes: Iterable[str]) -> str | None:
    """Look for `x.bam.bai` and then `x.bai`."""
    for suffix in suffixes:
        for index in (Path(f"{path}{suffix}"), Path(path).with_suffix(suffix)):
            if index.is_file():
                if index.stat().st_mtime < os.path.getmtime(path) - _INDEX_SLACK:
                    log.warning(f"{index} is older than its file. If the file has changed, index it again.")
                return local_file(index)
    return None


def no_index(path: StrPath, command: str) -> InputError:
    return InputError(
        f"{path}: a query needs an index, and there is none beside the file. Make one with `{command}` "
        "(in Python, weald.records.build_index)."
    )


class HtsReader(Reader):
    """Each pass has its own handle. Those of queries are kept, with their index loaded, for the next."""

    _decode: Callable[[Any], Any]  # htslib's record to ours; its InputError gives a cause and a remedy
    _header_mark: str

    def __init__(self, path: StrPath, *, is_text: bool) -> None:
        self._path, self._local, self._is_text = path, local_file(path), is_text
        self._idle: list[Any] = []
        self._is_cut = lacks_bgzf_end(path)
        self._lengths: dict[str, int] = {}

    @abstractmethod
    def _open(self, indexed: bool) -> Any: ...

    @abstractmethod
    def _fetch(self, handle: Any, region: Region | None) -> Iterable[Any]:
        """htslib's records, all of them or those of a region."""

    def _decoded(self, handle: Any, region: Region | None) -> Iterator[Any]:
        return map(self._decode, self._fetch(handle, region))

    def _why_unreadable(self) -> str:
        if self._is_text and not self._is_cut:
            damage = ", or the file is damaged or cut" if is_gzip(self._local) else ""
            return f"it is malformed{damage}. Check its columns and values against the header"
        return "the file is damaged or cut short there. Copy or download it again"

    def read_all(self) -> Iterator[Any]:
        if self._is_text and not is_gzip(self._local) and raw_tail(self._local, 1) != b"\n":
            log.warning(f"{self._path} does not end with a line break. Check that it is not cut short.")
        handle = self._open(indexed=False)
        try:
            yield from self._records(handle, None)
        finally:
            discard(handle)

    def read_region(self, region: Region) -> Iterator[Any]:
        if not self._idle:
            self._idle.append(self._open(indexed=True))
        require_contig(self._path, region.reference_name, self._lengths)
        return self._read_region(region)

    def _read_region(self, region: Region) -> Iterator[Any]:
        try:
            handle = self._idle.pop()
        except IndexError:
            handle = self._open(indexed=True)
        try:
            yield from self._records(handle, region)
        except GeneratorExit:
            self._idle.append(handle)
            raise
        except BaseException:
            discard(handle)
            raise
        self._idle.append(handle)

    def _records(self, handle: Any, region: Region | None) -> Iterator[Any]:
        number = 1
        try:
            records = self._decoded(handle, region)
            for record in all_but_last(records) if self._is_cut and self._is_text else records:
                yield record
                number += 1
            if not self._is_cut:
                return
            problem = "the file lacks its end marker, so it is cut short. Copy or download it again"
        except InputError as error:
            problem = str(error)
        except UnicodeDecodeError:
            problem = "it is not UTF-8 text. Save the file as UTF-8"
        except HTSLIB_ERRORS:
            problem = self._why_unreadable()
            if self._is_text and region is None and not self._is_cut:
                line, is_blank, is_last = _find_line(self._local, number, self._header_mark)
                if is_blank and is_last:
                    return
                if is_blank:
                    raise InputError(f"{self._path}: line {line:,}: it is blank. Remove it.") from None
        place = f"record {number:,}" + (f" of the region {region}" if region else "")
        raise InputError(f"{self._path}: {place}: {problem}.")

    def _contig_lengths(self) -> Mapping[str, int]:
        return self._lengths

    def close(self) -> None:
        super().close()
        while self._idle:
            discard(self._idle.pop())


def _find_line(path: str, record: int, header_mark: str) -> tuple[int, bool, bool]:
    """A record's line number, whether the line is blank, and whether only blank lines follow.

    htslib fails on a blank line, even one that an editor has left at the end.
    """
    with suppress(InputError):
        lines = dropwhile(lambda line: line[1].startswith(header_mark), read_lines(path))
        for number, text in islice(lines, record - 1, record):
            return number, not text.strip(), not any(rest.strip() for _, rest in lines)
    return 0, False, False


def all_but_last(records: Iterator[Any]) -> Iterator[Any]:
    """Text that was cut may end in part of a line that still parses."""
    held = next(records, None)
    try:
        for record in records:
            yield held
            held = record
    except HTSLIB_ERRORS:
        yield held
        raise
