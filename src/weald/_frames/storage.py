"""From a path, URL, folder or stream to UTF-8 bytes."""

import codecs
import io
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import IO, Any, TypeVar

import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._frames.arrow import ArrowPart, is_parquet
from weald._frames.workbooks import UNSAVED, is_workbook, read_sheet, unsaved_formula
from weald._log import log
from weald._opening import JUDGED_BYTES, compression_of, decompressed, encoding_of, explained, is_data

Source = StrPath | IO[bytes] | IO[str] | ArrowPart

_CHUNK = 1 << 20


@dataclass(frozen=True)
class Part:
    """One file: what messages call it, where it is, and how its bytes become text.

    For a workbook's `sheet` it is a temporary copy as text. `unsaved` is the line of its first formula
    without a value.
    """

    name: str
    location: str
    compression: str | None
    encoding: str
    sheet: str | None = None
    unsaved: int | None = None

    @property
    def seekable(self) -> bool:
        return self.compression is None and self.encoding == "utf-8"

    @contextmanager
    def open(self, start: int = 0) -> Iterator[IO[bytes]]:
        """The text as UTF-8, from byte `start` of that text."""
        with _unpacked(self.name, self.location, self.compression) as file:
            if self.encoding != "utf-8":
                file = pa.transcoding_input_stream(pa.PythonFile(file, "r"), self.encoding, "utf-8")
            try:
                if self.seekable:
                    file.seek(start)
                else:
                    for done in range(0, start, _CHUNK):
                        file.read(min(_CHUNK, start - done))
                yield file
            except UnicodeError:
                raise InputError(
                    f"{self.name}: the text is not {self.encoding}. Name its encoding with --encoding."
                ) from None

    def line_at(self, offset: int) -> int:
        """The number of the line at byte `offset`. Only messages need it, so it is counted late."""
        line, last = 1, b""
        with self.open() as file:
            for done in range(0, offset, _CHUNK):
                chunk = file.read(min(_CHUNK, offset - done))
                line += chunk.count(b"\n") + chunk.count(b"\r") - (last + chunk).count(b"\r\n")
                last = chunk[-1:]
        return line


AnyPart = Part | ArrowPart
_Found = TypeVar("_Found", bound=AnyPart)


def is_url(location: str) -> bool:
    return "://" in location


def find_parts(
    source: Source, encoding: str | None, sheet: str | None = None, by_cell: bool = False
) -> tuple[str, list[AnyPart]]:
    """The name of `source` for messages, and its files in order. `sheet` is for those that are workbooks.

    A formula without a value is refused, unless the caller looks for it `by_cell`, in those that it uses.
    """
    if isinstance(source, ArrowPart):
        return source.name, [source]
    part_at = partial(_part, encoding=encoding, sheet=sheet, by_cell=by_cell)
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None)
        name = name if isinstance(name, str) else "the stream"
        return name, [_spooled(name, source, part_at)]
    name = os.fspath(source)
    if name == "-":
        return "standard input", [_spooled("standard input", sys.stdin.buffer, part_at)]
    with explained(name):
        if name.startswith(("http://", "https://")):  # Few servers let a reader seek, so download once.
            with _http_errors(name), _file_system(name)[0].open(name, block_size=0) as download:
                return name, [_spooled(name, download, part_at)]
        if is_url(name):
            places = _places_at_url(name)
        elif os.path.isdir(name):
            paths = [os.path.join(name, entry) for entry in sorted(os.listdir(name)) if is_data(entry)]
            places = [(path, os.path.abspath(path)) for path in paths]
        elif os.path.isfile(name):
            places = [(name, os.path.abspath(name))]
        else:
            with open(name, "rb") as pipe:
                return name, [_spooled(name, pipe, part_at)]
    if not places:
        raise InputError(f"{name}: the folder has no data files. Names that start with _ or . are skipped.")
    return name, [part_at(shown, location) for shown, location in places]


def read_sidecar_text(source: Source) -> tuple[str, bytes] | None:
    """The name and content of the .mtd file beside `source`, if there is one."""
    if not isinstance(source, str | os.PathLike) or (name := os.fspath(source)) == "-":
        return None
    name = name.rstrip("/") + ".mtd"
    if is_url(name):
        # A query string would swallow the suffix, and an archive's URL ends with the archive.
        if "?" in name or "::" in name:
            return None
        with explained(name):
            system, path = _file_system(name.removesuffix(".mtd"))
            return (name, system.cat_file(path + ".mtd")) if system.isfile(path + ".mtd") else None
    if not os.path.isfile(name):
        return None
    with _unpacked(name, name, None) as file:
        return name, file.read(64 * _CHUNK)


def _file_system(url: str) -> tuple[Any, str]:
    from fsspec.core import url_to_fs

    try:
        return url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise InputError(f"{url}: cannot open this kind of URL ({error}).") from None


@contextmanager
def _http_errors(url: str) -> Iterator[None]:
    """fsspec reports every refusal as a missing file, with the reason as its cause."""
    _file_system(url)  # which says so if aiohttp is not installed
    import aiohttp

    try:
        yield
    except (FileNotFoundError, TimeoutError, aiohttp.ClientError) as raised:
        error = raised.__cause__ if isinstance(raised, FileNotFoundError) else raised
        if isinstance(error, aiohttp.ClientResponseError):
            remedy = (
                "Try again later"
                if error.status >= 500 or error.status == 429
                else "Check the address, and your access"
            )
            raise InputError(
                f"{url}: the server answered {error.status} {error.message}. {remedy}."
            ) from None
        if isinstance(error, aiohttp.ClientPayloadError):
            raise InputError(f"{url}: the download was cut short. Try again.") from None
        if error is None:
            raise
        raise InputError(f"{url}: cannot be downloaded ({str(error) or 'no answer'}). Try again.") from None


def _places_at_url(url: str) -> list[tuple[str, str]]:
    system, path = _file_system(url)
    if system.isfile(path):
        return [(url, url)]
    folder, chain, rest = url.partition("::")
    entries = sorted(os.path.basename(entry) for entry in system.ls(path, detail=False))
    urls = [f"{folder.rstrip('/')}/{entry}{chain}{rest}" for entry in entries if is_data(entry)]
    return list(zip(urls, urls, strict=True))


def _spooled(name: str, stream: IO[Any], part_at: Callable[..., _Found]) -> _Found:
    """Copy a stream to a file, which can be read twice and by workers, and goes when its part does."""
    with ExitStack() as cleanup:
        with tempfile.NamedTemporaryFile(prefix="weald-", delete=False) as copy:
            cleanup.callback(os.unlink, copy.name)
            while chunk := stream.read(_CHUNK):
                if isinstance(chunk, str):
                    chunk, part_at = chunk.encode(), partial(part_at, encoding="utf-8")
                copy.write(chunk)
        part = part_at(name, copy.name)
        if part.location == copy.name:
            weakref.finalize(part, cleanup.pop_all().close)
    return part


@lru_cache(3)  # a file of traits is opened several times, and a workbook is slow to read
def _sheet_as_text(name: str, location: str, wanted: str | None, _: object) -> Part:
    """The last argument must change whenever the file does."""
    with _unpacked(name, location, None) as file:
        sheet, lines = read_sheet(name, file, wanted)
    text = io.BytesIO("\n".join([*lines, ""]).encode(errors="replace"))
    unsaved = next((number for number, line in enumerate(lines, 1) if UNSAVED in line), None)
    return _spooled(
        name, text, partial(Part, compression=None, encoding="utf-8", sheet=sheet, unsaved=unsaved)
    )


def _part(name: str, location: str, encoding: str | None, sheet: str | None, by_cell: bool) -> AnyPart:
    with _unpacked(name, location, None) as file:
        head = file.read(16)
        if is_parquet(head):
            return ArrowPart(name, partial(_unpacked, name, location, None), location)
        if is_workbook(head, file):
            status = None if is_url(location) else os.stat(location)
            part = _sheet_as_text(
                name, location, sheet, (status.st_size, status.st_mtime_ns) if status else object()
            )
            if sheet is not None and str(part.sheet).strip().casefold() != str(sheet).strip().casefold():
                log.warning(
                    "%s: there is no sheet %r, so its only sheet, %r, is read.", name, sheet, part.sheet
                )
            if part.unsaved and not by_cell:
                raise unsaved_formula(f"{name}, line {part.unsaved}")
            return part
    compression = compression_of(head)
    if encoding is None:
        with _unpacked(name, location, compression) as file:
            encoding = encoding_of(name, file.read(JUDGED_BYTES))
    try:
        "".encode(encoding)
        encoding = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    return Part(name, location, compression, "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding)


@contextmanager
def _unpacked(name: str, location: str, compression: str | None) -> Iterator[Any]:
    with explained(name):
        system, path = _file_system(location) if is_url(location) else (io, location)
        with system.open(path, "rb") as file, decompressed(name, file, compression) as content:
            yield content
