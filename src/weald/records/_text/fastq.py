"""FASTQ, four lines a record."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from weald._files import StrPath
from weald._opening import bad_line, read_lines
from weald.records._dispatch import DispatchingReader, DispatchingWriter
from weald.records._messages import FastqRecord
from weald.records._paths import local_file
from weald.records._reader import Reader
from weald.records._text.lines import TextWriter
from weald.records._writer import Writer


def _problem(title: str, rest: list[str]) -> str | None:
    if not title.startswith("@"):
        return "does not start with '@'. Check that the file is FASTQ, with four lines a record"
    if len(rest) < 3:
        return "has fewer than four lines, so the file is cut short. Copy it again"
    if not rest[1].startswith("+"):
        return "has no '+' on its third line. FASTQ has four lines a record"
    if not rest[0]:
        return "has no bases. Remove it"
    if len(rest[0]) != len(rest[2]):
        return f"has {len(rest[0]):,} bases but {len(rest[2]):,} qualities, so the file is cut or damaged"
    return None


class _NativeFastqReader(Reader):
    def __init__(self, path: StrPath) -> None:
        local_file(path)
        self._path = path

    def read_all(self) -> Iterator[Any]:
        lines = read_lines(self._path)
        titles = ((number, line) for number, line in lines if line.strip())
        for count, (number, title) in enumerate(titles, 1):
            rest = [line.strip() for _, line in islice(lines, 3)]
            if problem := _problem(title, rest):
                raise bad_line(self._path, number, f"record {count:,} {problem}")
            name, _, description = title[1:].rstrip().partition(" ")
            yield FastqRecord(id=name, description=description, sequence=rest[0], quality=rest[2])


class FastqReader(DispatchingReader):
    """`FastqRecord`s."""

    record_type = FastqRecord

    def native_reader(self, path: StrPath) -> Reader:
        return _NativeFastqReader(path)


def fastq_text(record: Any) -> str:
    if not record.sequence or len(record.sequence) != len(record.quality):
        raise ValueError("FASTQ needs at least one base, and one quality for each")
    title = f"{record.id} {record.description}" if record.description else record.id
    text = f"@{title}\n{record.sequence}\n+\n{record.quality}\n"
    if text.count("\n") != 4 or "\r" in text:
        raise ValueError("a value holds a line break, which the format cannot")
    return text


class FastqWriter(DispatchingWriter):
    record_type = FastqRecord

    def native_writer(self, path: StrPath) -> Writer:
        return TextWriter(path, fastq_text)
