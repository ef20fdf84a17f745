"""Lines in and out, for the formats that are plain or compressed text."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from weald._errors import InputError
from weald._files import StrPath, whole
from weald.records._writer import Writer

MAX_LINE = 1 << 26
GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def raw_head(path: StrPath, size: int) -> bytes:
    with open(path, "rb") as file:
        return file.read(size)


def raw_tail(path: StrPath, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, io.SEEK_END) - size, 0))
        return file.read()


def is_gzip(path: StrPath) -> bool:
    return raw_head(path, 2) == b"\x1f\x8b"


def is_bgzf(path: StrPath) -> bool:
    head = raw_head(path, 16)
    return head[:4] == BGZF_END[:4] and head[12:] == BGZF_END[12:16]


def lacks_bgzf_end(path: StrPath) -> bool:
    """A BGZF file that was cut between two blocks shows it in no other way."""
    return is_bgzf(path) and raw_tail(path, len(BGZF_END)) != BGZF_END


def open_bytes(path: StrPath) -> Any:
    return gzip.open(path) if is_gzip(path) else open(path, "rb")


def content_head(path: StrPath, size: int) -> bytes:
    """Up to `size` of the first bytes, decompressed. Damage further on is left for the reader to place."""
    head = b""
    with open_bytes(path) as file:
        try:
            while len(head) < size and (piece := file.read1(size - len(head))):
                head += piece
        except GZIP_ERRORS as error:
            if not head:
                raise InputError(
                    f"{path}: it is damaged or cut at its start ({error}). Copy it again."
                ) from None
    return head


def read_lines(path: StrPath, limit: int = MAX_LINE) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, without its line break."""
    number = 0
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, limit), ""), 1):
                if len(line) == limit:
                    raise bad_line(path, number, f"it is over {limit:,} characters long. Check the format")
                if "\0" in line or not (line.isascii() or _is_unicode(line)):
                    raise bad_line(
                        path, number, "it is not UTF-8 text. Check the format, or save it as UTF-8"
                    )
                yield number, line.rstrip("\n")
        except GZIP_ERRORS as error:
            raise bad_line(path, number + 1, f"the file is damaged or cut ({error}). Copy it again") from None
    if lacks_bgzf_end(path):
        raise bad_line(path, number + 1, "the file lacks its end marker, so it is cut short. Copy it again")


def _is_unicode(line: str) -> bool:
    return line.encode(errors="ignore").decode() == line


def bad_line(path: StrPath, number: int, problem: object) -> InputError:
    return InputError(f"{path}: line {number:,}: {problem}.")


def parse_lines(
    path: StrPath, lines: Iterable[tuple[int, Any]], parse: Callable[[Any], Any]
) -> Iterator[Any]:
    """Yield `parse` of each line. Its ValueError becomes an error that names the line."""
    for number, line in lines:
        try:
            record = parse(line)
        except ValueError as error:
            raise bad_line(path, number, error) from None
        yield record


def whole_number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise ValueError(f"{what} is {text[:40]!r}, but must be a whole number, in digits alone")
    return int(text)


def real_number(text: str, what: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"{what} is {text[:40]!r}, but must be a number, with a point for decimals"
        ) from None


def number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def tab_line(cells: list[str]) -> str:
    """Join cells, none of which may be able to pass for two cells or two lines."""
    line = "\t".join(cells)
    if line.count("\t") >= len(cells) or "\n" in line or "\r" in line or "\0" in line:
        raise ValueError("a value holds a tab, a line break or a NUL, which the format cannot")
    return line + "\n"


@contextmanager
def text_output(path: Path, compressed: bool) -> Iterator[Callable[[str], object]]:
    """Yield a function that writes text. Compression is BGZF: gzip that can be indexed."""
    if compressed:
        from pysam import BGZFile

    with BGZFile(str(path.absolute()), "wb", None) if compressed else path.open("wb") as file:
        yield lambda text: file.write(text.encode())


def header_text(path: StrPath, render: Callable[[Any], str], header: Any) -> str:
    try:
        return render(header)
    except ValueError as error:
        raise InputError(f"{path}: cannot write the header: {error}.") from None


def wants_gzip(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".gz", ".bgz")


class TextWriter(Writer):
    """Write `preamble`, then `render` of each record."""

    def __init__(self, path: StrPath, render: Callable[[Any], str], preamble: str = "") -> None:
        super().__init__(path)
        self._render = render
        staged = self._resources.enter_context(whole(path))
        self._emit = self._resources.enter_context(text_output(staged, wants_gzip(path)))
        self._emit(preamble)

    def put(self, record: Any) -> None:
        self._emit(self._render(record))
