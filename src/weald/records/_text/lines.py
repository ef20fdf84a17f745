"""Parsing and writing the lines of the text formats."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from weald._errors import InputError
from weald._files import StrPath, whole
from weald._opening import bad_line
from weald.records._writer import Writer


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
