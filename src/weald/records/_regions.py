"""Regions as people type them: 1-based and inclusive, as in bcftools and samtools."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from weald._errors import InputError

OPEN_END = 2**62

_NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9]{1,18})"
_SPAN = re.compile(rf"\s*({_NUMBER})\s*(?:(-)\s*({_NUMBER})?)?")
# A comma inside a position separates thousands. Any other comma separates regions.
_LIST_ITEM = re.compile(rf"[^,]*:\s*{_NUMBER}\s*(?:-\s*{_NUMBER}?\s*)?(?=,|$)|[^,]+")
_FORMS = "Write it as chr1, chr1:500, chr1:500-900 or chr1:500-, counting from 1."


class Region(NamedTuple):
    """A stretch of one contig, 0-based and half-open. `end` is `OPEN_END` if it runs to the contig's end."""

    reference_name: str
    start: int = 0
    end: int = OPEN_END

    def overlaps(self, reference_name: str, start: int, end: int) -> bool:
        """Whether a record shares a base with the region. An empty record counts as one base."""
        return reference_name == self.reference_name and start < self.end and max(end, start + 1) > self.start

    def __str__(self) -> str:
        if self.end != OPEN_END:
            return f"{self.reference_name}:{self.start + 1}-{self.end}"
        return f"{self.reference_name}:{self.start + 1}-" if self.start else self.reference_name


def parse_region(text: str, contigs: Container[str] = ()) -> Region:
    """Read `chr`, `chr:pos`, `chr:beg-end` or `chr:beg-`.

    A contig whose name holds a colon is recognised if it is among `contigs`, or written `{name}`.
    """
    text = text.strip()
    if text in contigs:
        return Region(text)
    if text and (":" not in text or (text[0], text[-1]) == ("{", "}")):
        return Region(_without_braces(text))
    name, _, place = text.rpartition(":")
    span = _SPAN.fullmatch(place)
    if not name or not span:
        raise InputError(f"{text!r} is not a region. {_FORMS}")
    first = int(span[1].replace(",", ""))
    last = int(span[3].replace(",", "")) if span[3] else OPEN_END if span[2] else first
    if last < max(first, 1):
        raise InputError(f"The region {text!r} holds no base. {_FORMS}")
    return Region(_without_braces(name.strip()), max(first - 1, 0), last)


def parse_regions(text: str, contigs: Container[str] = ()) -> list[Region]:
    """Read a comma-separated list of regions, in the order given."""
    regions = [parse_region(item, contigs) for item in _LIST_ITEM.findall(text) if item.strip()]
    if not regions:
        raise InputError(f"{text!r} is not a region. {_FORMS}")
    return regions


def _without_braces(name: str) -> str:
    return name[1:-1] if name.startswith("{") and name.endswith("}") else name


def join_regions(lists: Iterable[str]) -> str | None:
    """Several lists of regions as one. The space keeps a comma from passing for a mark of thousands."""
    return ", ".join(lists) or None
