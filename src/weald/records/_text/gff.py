"""GFF3. The reader also takes GTF, which differs only in how attributes are spelt."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from weald._files import StrPath
from weald._opening import bad_line, read_lines
from weald.records._dispatch import DispatchingReader, DispatchingWriter
from weald.records._messages import GffHeader, GffRecord
from weald.records._paths import local_file
from weald.records._reader import Reader
from weald.records._text.bed import strand_of, strand_text
from weald.records._text.lines import (
    TextWriter,
    header_text,
    parse_lines,
    real_number,
    tab_line,
    whole_number,
)
from weald.records._wire import float32_text, to_float32
from weald.records._writer import Writer

_PHASES = {".": -1, "0": 0, "1": 1, "2": 2}
_GTF_START = re.compile(r'[^\s=;"]+ +("|[^=;]*(;|$))')
_GTF_ATTRIBUTE = re.compile(r'([^\s;"]++) *+(?:"([^"]*)"|([^;"]*))')
_FIRST_ATTRIBUTES = {"ID": 0, "Name": 1, "Parent": 2}


def _attributes(text: str) -> dict[str, str]:
    """A key that is given twice gets both values, joined by a comma as GFF3 would have them."""
    pairs: Iterable[tuple[str, str]]
    if _GTF_START.match(text):
        pairs = ((key, quoted or bare.strip()) for key, quoted, bare in _GTF_ATTRIBUTE.findall(text))
    else:
        pairs = (
            item.lstrip().partition("=")[::2] for item in text.split(";") if item.strip() not in ("", ".")
        )
    values: dict[str, list[str]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    return {key: ",".join(found) for key, found in values.items()}


def _record(cells: list[str]) -> Any:
    if len(cells) < 9 or any(cells[9:]):
        raise ValueError(f"GFF3 has 9 columns, separated by tabs, and this has {len(cells)}")
    contig, source, kind, first, last, score, strand, phase, attributes = cells[:9]
    start, end = whole_number(first, "the start"), whole_number(last, "the end")
    if start < 1 or end < start - 1:
        raise ValueError(f"it runs from {start} to {end}, but needs 1 <= start <= end")
    if phase not in _PHASES:
        raise ValueError(f"the phase is {phase[:40]!r}, but must be 0, 1, 2 or a dot")
    return GffRecord(
        range={"reference_name": contig, "start": start - 1, "end": end},
        source="" if source == "." else source,
        type="" if kind == "." else kind,
        score=-math.inf if score == "." else to_float32(real_number(score, "the score")),
        strand=strand_of(strand),
        phase=_PHASES[phase],
        attributes=_attributes(attributes),
    )


def _cells(line: str) -> list[str]:
    """Without the padding, and the quotes around a whole cell, that spreadsheets and R add."""
    cells = [cell.strip() for cell in line.split("\t")]
    if '"' in line:
        return [cell[1:-1].replace('""', '"') if cell[:1] == '"' == cell[-1:] else cell for cell in cells]
    return cells


class _NativeGffReader(Reader):
    def __init__(self, path: StrPath, types: Collection[str] | None) -> None:
        local_file(path)
        self._path, self._types, self.header = path, types, GffHeader()
        for number, line in read_lines(path):
            if line.strip() and not line.startswith("#"):
                break
            try:
                self._read_directive(line.split())
            except ValueError as error:
                raise bad_line(path, number, error) from None

    def _read_directive(self, words: list[str]) -> None:
        if words[:1] == ["##gff-version"]:
            self.header.gff_version = " ".join(words)[2:]
        elif words[:1] == ["##sequence-region"] and len(words) == 4:
            start, end = whole_number(words[2], "the start"), whole_number(words[3], "the end")
            self.header.sequence_regions.add(reference_name=words[1], start=max(start - 1, 0), end=end)

    def read_all(self) -> Iterator[Any]:
        return parse_lines(self._path, self._rows(), _record)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        in_sequences = False
        for number, line in read_lines(self._path):
            in_sequences = in_sequences or line.startswith(("##FASTA", ">"))
            if in_sequences or line.startswith("#") or not line.strip():
                continue
            if self._types is not None:
                cells = line.split("\t", 9)
                if len(cells) > 8 and cells[2].strip('" .') not in self._types:
                    continue
            yield number, _cells(line)


class GffReader(DispatchingReader):
    """`GffRecord`s. `types` keeps only features of those types, and does not parse the other lines."""

    record_type = GffRecord

    def __init__(self, path: StrPath, *, types: Collection[str] | None = None, **options: Any) -> None:
        self._types = {types} if isinstance(types, str) else types
        super().__init__(path, **options)

    def native_reader(self, path: StrPath) -> Reader:
        return _NativeGffReader(path, self._types)

    def select(self, records: Iterable[Any]) -> Iterable[Any]:
        return (
            records if self._types is None else (record for record in records if record.type in self._types)
        )


def gff_line(record: Any) -> str:
    keys = sorted(record.attributes, key=lambda key: (_FIRST_ATTRIBUTES.get(key, 3), key))
    attributes = (f"{key.replace('=', '%3D')}={record.attributes[key]}".replace(";", "%3B") for key in keys)
    return tab_line(
        [
            record.range.reference_name,
            record.source or ".",
            record.type or ".",
            str(record.range.start + 1),
            str(record.range.end),
            "." if record.score == -math.inf else float32_text(record.score),
            strand_text(record.strand),
            "." if record.phase < 0 else str(record.phase),
            ";".join(attributes) or ".",
        ]
    )


def gff_header_text(header: Any) -> str:
    lines = [f"##{header.gff_version or 'gff-version 3'}"]
    lines += [f"##sequence-region {r.reference_name} {r.start + 1} {r.end}" for r in header.sequence_regions]
    return "".join(tab_line([line]) for line in lines)


class GffWriter(DispatchingWriter):
    record_type = GffRecord

    def native_writer(self, path: StrPath) -> Writer:
        return TextWriter(path, gff_line, header_text(path, gff_header_text, self.header or GffHeader()))
