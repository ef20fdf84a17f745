"""`Variant`s from htslib's records.

Asking pysam for each value is slow, so htslib prints the record and each distinct piece of that text is
encoded once. htslib prints floats to six digits only, so those alone are asked for.
"""

import math
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import getitem
from typing import Any

from weald._errors import InputError
from weald.records._messages import Variant
from weald.records._wire import (
    HIGH_DIGITS,
    LOW,
    LOW_BITS,
    LOW_DIGITS,
    VARINTS,
    Memo,
    double,
    integer,
    list_entry,
    sized,
    to_float32,
)

_ALLELE = re.compile(r"[^/|]+")
_END = re.compile(r"(?:^|;)END=([0-9]{1,18})(?:;|$)")
_LIKELIHOODS = ("GL", "PL")
_PHASED = integer(10, True)
_MOST_LAYOUTS = 32
_parse = Variant.FromString


def _numbers(text: str, kind: str) -> tuple[Any, ...]:
    if kind == "Integer":
        return tuple(None if part in (".", "") else int(part) for part in text.split(","))
    return tuple(None if part in (".", "") else to_float32(float(part)) for part in text.split(","))


def _exact(values: Any, key: str, text: str) -> Any:
    """pysam's floats for a key, as a tuple. It gives none where it cannot make sense of the key's Number."""
    try:
        found = values[key]
    except (ValueError, KeyError):
        return _numbers(text, "Float")
    return found if type(found) is tuple else (found,)


def _genotype(text: str) -> bytes:
    alleles = [-1 if allele == "." else int(allele) for allele in _ALLELE.findall(text)]
    packed = sized(7, b"".join([VARINTS[allele] for allele in alleles]))
    return packed + _PHASED if len(alleles) > 1 and "|" in text[1:] else packed


def _alleles(reference: str, alternates: str) -> bytes:
    listed = [] if alternates == "." else alternates.split(",")
    spelt = [allele.upper() if allele.isalpha() else _upper_bases(allele) for allele in listed]
    return sized(6, reference.upper().encode()) + b"".join([sized(7, allele.encode()) for allele in spelt])


def _upper_bases(allele: str) -> str:
    """Symbols and the contig of a breakend are names, so they keep their case."""
    return re.sub(r"(<[^>]*>?|[][][^][]*[][]?)|[a-z]", lambda match: match[1] or match[0].upper(), allele)


def _filters(text: str) -> bytes:
    return b"" if text == "." else b"".join([sized(9, name.encode()) for name in text.split(";")])


def _missing(values: Sequence[Any]) -> bool:
    return all(value is None or value != value for value in values)


class _Layout:
    """Encodes the calls of one FORMAT string, each but for the `name_bytes` that end it."""

    def __init__(
        self,
        keys: list[str],
        types: dict[str, str],
        excluded: Collection[str],
        in_info: bool,
        name_bytes: int,
    ) -> None:
        self._keys, self._types = keys, types
        self._heads = Memo(lambda size: b"\x5a" + VARINTS[size + name_bytes])
        kept = [index for index, key in enumerate(keys) if key not in excluded and keys != ["."]]
        numeric = [index for index in kept if types.get(keys[index]) in ("Integer", "Float")]
        self._floats = [index for index in numeric if types[keys[index]] == "Float"]
        self.has_floats = bool(self._floats)
        self._likelihood_keys = () if in_info else _LIKELIHOODS
        memos = {index: Memo(partial(self._encode_field, keys[index]), 1 << 20) for index in kept}
        self._likelihoods = [
            (i, memos.pop(i)) for key in self._likelihood_keys for i in numeric if keys[i] == key
        ]
        self._fields = list(memos.items())
        self._calls = Memo(lambda text: self.encode_call(text.split(":")), 1 << 22)
        # Where every field is kept and none gives likelihoods, a call is its fields' bytes in turn.
        self._in_turn = list(memos.values()) if len(memos) == len(keys) else None

    def encode(self, texts: list[str], record: Any) -> list[bytes]:
        if not self._floats:
            return list(map(self._calls.__getitem__, texts))
        calls = []
        for text, sample in zip(texts, record.samples.values(), strict=True):
            values: list[Any] = text.split(":")
            for index in self._floats:
                if values[index] != ".":
                    # The text stays in the memo's key, to tell -0.0 from 0.0.
                    values[index] = _exact(sample, self._keys[index], values[index]), values[index]
            calls.append(self.encode_call(values))
        return calls

    def encode_call(self, values: list[Any]) -> bytes:
        if len(values) != len(self._keys):
            raise InputError("a FORMAT value holds a colon. Write it as %3A")
        if self._in_turn:
            encoded = b"".join(map(getitem, self._in_turn, values))
            return self._heads[len(encoded)] + encoded
        encoded = b"".join([memo[values[index]] for index, memo in self._fields])
        for index, memo in self._likelihoods:
            if likelihoods := memo[values[index]]:
                encoded += likelihoods
                break
        return self._heads[len(encoded)] + encoded

    def _encode_field(self, key: str, value: Any) -> bytes:
        kind = self._types.get(key)
        if key == "GT":
            return _genotype(value)
        if kind not in ("Integer", "Float"):
            return list_entry(2, key, (value or ".").split(","))
        numbers = _numbers(value, kind) if isinstance(value, str) else value[0]
        if _missing(numbers):
            return b""
        if key not in self._likelihood_keys:
            return list_entry(2, key, numbers)
        scale = -10 if key == "PL" else 1
        return sized(6, b"".join([double(math.nan if one is None else one / scale) for one in numbers]))


class VariantDecoder:
    """Call it with a pysam record of a file whose header is `header`."""

    def __init__(
        self,
        header: Any,
        excluded_info: Collection[str],
        excluded_format: Collection[str],
        likelihoods_in_info: bool,
    ) -> None:
        self._info_types = {info.id: info.type for info in header.infos}
        self._excluded_info = {"END", "", ".", *excluded_info}
        self._floats = {
            key for key, kind in self._info_types.items() if kind == "Float"
        } - self._excluded_info
        flags = [key for key, kind in self._info_types.items() if kind == "Flag" and key not in excluded_info]
        # Of two entries with one key the later wins, so a flag that is present overrides these.
        self._absent_flags = b"".join([list_entry(10, key, [False]) for key in flags])
        self._samples = _equally_long([sized(9, name.encode()) for name in header.sample_names])
        self._halves = [half for name in self._samples for half in (b"", name)]
        self._new_layout: Callable[[list[str]], _Layout] = partial(
            _Layout,
            types={known.id: known.type for known in header.formats},
            excluded=excluded_format,
            in_info=likelihoods_in_info,
            name_bytes=max(map(len, self._samples), default=0),
        )
        self._layouts: dict[str, _Layout] = {}
        self._sites = Memo(self._encode_site)
        self._infos, self._float_infos = Memo(self._encode_info), Memo(self._encode_float_info)

    def __call__(self, record: Any) -> Any:
        cells = str(record).rstrip("\n").split("\t")
        contig, _, names, reference, alternates, _, filters, info = cells[:8]
        quality, start = record.qual, record.start
        end = ("END=" in info and _end(info, start)) or start + len(reference)
        pieces = [
            self._sites[contig, reference, alternates, filters],
            b"\x41",
            double(-1 if quality is None else quality),
            b"\x80\x01",
            LOW_DIGITS[start & LOW],
            HIGH_DIGITS[start >> LOW_BITS],
            b"\x68",
            LOW_DIGITS[end & LOW],
            HIGH_DIGITS[end >> LOW_BITS],
        ]
        if names != ".":
            for name in names.encode().split(b";"):
                pieces += b"\x1a", VARINTS[len(name)], name
        if info != ".":
            for item in info.split(";"):
                if entry := self._infos[item]:
                    pieces.append(entry)
                    continue
                key, _, text = item.partition("=")
                if key in self._floats:
                    pieces.append(self._float_infos[item, _exact(record.info, key, text)])
        if self._samples:
            pieces += self._encode_calls(cells, record)
        return _parse(b"".join(pieces))

    def _encode_site(self, site: tuple[str, str, str, str]) -> bytes:
        contig, reference, alternates, filters = site
        if not (contig and reference) or reference == "." or contig.startswith("#"):
            raise InputError("it lacks CHROM or REF, or has too few columns. Separate the columns by tabs")
        alleles = _alleles(reference, alternates)
        return sized(14, contig.encode()) + alleles + _filters(filters) + self._absent_flags

    def _encode_info(self, item: str) -> bytes:
        key, _, text = item.partition("=")
        kind = self._info_types.get(key)
        if key in self._excluded_info or (kind == "Float" and text):
            return b""
        if kind == "Flag" or not text:
            return list_entry(10, key, [True])
        return list_entry(10, key, _numbers(text, kind) if kind == "Integer" else [text])

    @staticmethod
    def _encode_float_info(item: tuple[str, tuple[Any, ...]]) -> bytes:
        return list_entry(10, item[0].partition("=")[0], item[1])

    def _encode_calls(self, cells: list[str], record: Any) -> list[bytes]:
        if len(cells) != 9 + len(self._samples):
            raise InputError(
                f"it lacks the columns of the header's {len(self._samples):,} samples, so the file is cut "
                "short or was badly edited"
            )
        if (layout := self._layouts.get(cells[8])) is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[cells[8]] = self._new_layout(cells[8].split(":"))
        if len(cells) == 10 and not layout.has_floats:  # a lone sample's calls seldom recur
            return [layout.encode_call(cells[9].split(":")), self._samples[0]]
        halves = self._halves.copy()
        halves[::2] = layout.encode(cells[9:], record)
        return halves


def _equally_long(names: list[bytes]) -> list[bytes]:
    """Pad name fields to one length, so that a call's length depends on its text alone.

    The padding is an earlier name, which the real one replaces. Its length is always spelt in four bytes.
    """
    longest = max(map(len, names), default=0)
    if all(len(name) == longest for name in names):
        return names
    padded = []
    for name in names:
        gap = longest - len(name)
        head = bytes([0x4A, gap & 127 | 128, gap >> 7 & 127 | 128, gap >> 14 & 127 | 128, gap >> 21])
        padded.append(head + b" " * gap + name)
    return padded


def _end(info: str, start: int) -> int | None:
    """Like htslib, pass over an END that comes before POS."""
    match = _END.search(info)
    return int(match[1]) if match and int(match[1]) > start else None
