"""A `Variant` as a line of VCF."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from weald.records._text.lines import tab_line
from weald.records._wire import Memo, double, float32_text, plain_values

_ROUNDING_NOISE = 1e-9  # 0.3 - 0.1 is a hair under 0.2, and must not be truncated to a PL of 1


class UndeclaredError(ValueError):
    """A record uses a contig, a filter or a key that its header lacks."""


def name_set(names: Collection[str] | None) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names or ())


def as_phred(likelihoods: Sequence[float]) -> list[int | None] | None:
    """The PL values that give exactly these likelihoods, if there are any."""
    if any(abs(value) > 1e8 for value in likelihoods):
        return None
    phred = [None if math.isnan(value) else round(-10 * value) for value in likelihoods]
    pairs = zip(phred, likelihoods, strict=True)
    return phred if all(one is None or double(one / -10) == double(value) for one, value in pairs) else None


def _relative_phred(likelihoods: Sequence[float]) -> list[int | None]:
    best = max((value for value in likelihoods if math.isfinite(value)), default=0)
    return [
        None if math.isnan(value) else int(max(0, min(-10 * (value - best) + _ROUNDING_NOISE, 2e9)))
        for value in likelihoods
    ]


def values_text(values: Iterable[Any], forbidden: str = ":") -> str:
    cells = [
        "."
        if value is None or value != value
        else float32_text(value)
        if type(value) is float
        else str(value)
        for value in values
    ]
    text = ",".join(cells)
    if forbidden in text:
        raise ValueError(f"the value {text[:40]!r} holds {forbidden!r}. Write that as %{ord(forbidden):02X}")
    return text or "."


def genotype_text(genotype: tuple[Any, ...]) -> str:
    is_phased, *alleles = genotype
    return ("|" if is_phased else "/").join("." if allele < 0 else str(allele) for allele in alleles) or "."


class VariantFormatter:
    """Keys come in the header's order. Unless `strict`, a record need not agree with the header."""

    def __init__(
        self,
        header: Any,
        *,
        strict: bool = False,
        round_qualities: bool = False,
        excluded_info: Collection[str] = (),
        excluded_format: Collection[str] = (),
        likelihoods_in_info: bool = False,
        exact_likelihoods: bool = True,
    ) -> None:
        self._strict, self._round, self._exact = strict, round_qualities, exact_likelihoods
        self._excluded_info, self._excluded_format = {"END", *excluded_info}, excluded_format
        self._samples = list(header.sample_names)
        self._contigs = {contig.name for contig in header.contigs}
        self._filters = {"PASS", *(known.id for known in header.filters)}
        self._info_order = {info.id: place for place, info in enumerate(header.infos)}
        self._format_order = {known.id: place for place, known in enumerate(header.formats)}
        declared = [key for key in ("GL", "PL") if key in self._format_order]
        if not declared:
            declared = ["GL"] if strict else ["GL", "PL"]
        self._likelihood_keys = [
            key for key in declared if key not in excluded_format and not likelihoods_in_info
        ]
        self._genotypes = Memo(genotype_text)

    def __call__(self, variant: Any) -> str:
        if not variant.reference_name or not variant.reference_bases:
            raise ValueError("it lacks a reference_name or reference_bases")
        self._require("contig", [variant.reference_name], self._contigs)
        self._require("filter", variant.filter, self._filters)
        quality = round(variant.quality, 1) if self._round else variant.quality
        cells = [
            variant.reference_name,
            str(variant.start + 1),
            ";".join(variant.names) or ".",
            variant.reference_bases,
            ",".join(variant.alternate_bases) or ".",
            "." if variant.quality == -1 else float32_text(quality),
            ";".join(variant.filter) or ".",
            self._info(variant),
        ]
        return tab_line(cells + self._calls(variant.calls))

    def _require(self, what: str, used: Iterable[str], declared: Collection[str]) -> None:
        if self._strict:
            for name in used:
                if name not in declared:
                    raise UndeclaredError(f"the {what} {name!r} is not in the header. Declare it there")

    def _info(self, variant: Any) -> str:
        items, info = {}, variant.info
        is_symbolic = len(variant.alternate_bases) == 1 and variant.alternate_bases[0].startswith("<")
        is_implied = variant.end == variant.start + len(variant.reference_bases)
        if variant.end > variant.start and (not is_implied or (is_symbolic and "END" in self._info_order)):
            items["END"] = f"END={variant.end}"
        for key in info:
            values = [] if key in self._excluded_info else plain_values(info[key])
            if values and values[0] is not False:
                items[key] = key if values[0] is True else f"{key}={values_text(values, ';')}"
        self._require("INFO key", items, self._info_order)
        return ";".join([items[key] for key in _ordered(items, self._info_order)]) or "."

    def _calls(self, calls: Sequence[Any]) -> list[str]:
        if self._strict and [call.call_set_name for call in calls] != self._samples:
            raise ValueError("its calls are not those of the header's samples, by number, name and order")
        if not calls:
            return []
        fields = [self._call_fields(call) for call in calls]
        keys = _ordered(set().union(*fields).difference(self._excluded_format), self._format_order)
        self._require("FORMAT key", keys, self._format_order)
        rows = [":".join([call.get(key, ".") for key in keys]) or "." for call in fields]
        return [":".join(keys) or ".", *rows]

    def _call_fields(self, call: Any) -> dict[str, str]:
        info = call.info
        fields = {key: values_text(plain_values(info[key])) for key in info}
        if genotype := call.genotype:
            fields["GT"] = self._genotypes[call.is_phased, *genotype]
        if self._likelihood_keys and call.genotype_likelihood:
            fields.update(self._likelihood_fields(list(call.genotype_likelihood)))
        return fields

    def _likelihood_fields(self, likelihoods: list[float]) -> dict[str, str]:
        keys = self._likelihood_keys
        if self._exact and "PL" in keys and (phred := as_phred(likelihoods)):
            return {"PL": values_text(phred)}
        if self._exact and "GL" in keys:
            return {"GL": values_text(likelihoods)}
        return {
            key: values_text(likelihoods if key == "GL" else _relative_phred(likelihoods)) for key in keys
        }


def _ordered(keys: Iterable[str], order: dict[str, int]) -> list[str]:
    return sorted(keys, key=lambda key: (key != "GT", order.get(key, len(order)), key))
