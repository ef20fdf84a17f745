"""The VCF options, applied to `Variant`s that are already messages."""

from collections.abc import Collection
from typing import Any

from weald.records._vcf.text import as_phred
from weald.records._wire import list_entry


class Trimmer:
    """Do to a `Variant`, in place, what the native reader does while it decodes."""

    def __init__(
        self, header: Any, excluded_info: frozenset[str], excluded_format: frozenset[str], in_info: bool
    ) -> None:
        self._excluded_info, self._excluded_format, self._in_info = excluded_info, excluded_format, in_info
        declared: Collection[str] = {known.id for known in header.formats} if header else ()
        self._declared = [key for key in ("GL", "PL") if key in declared]

    def __call__(self, variant: Any) -> Any:
        for key in self._excluded_info.intersection(variant.info):
            del variant.info[key]
        for call in variant.calls:
            if call.genotype_likelihood:
                self._place_likelihoods(call)
            for key in self._excluded_format.intersection(call.info):
                del call.info[key]
            if "GT" in self._excluded_format:
                call.ClearField("genotype")
                call.ClearField("is_phased")
        return variant

    def _place_likelihoods(self, call: Any) -> None:
        """The message does not say which key they came from, but the header or the values do."""
        likelihoods = list(call.genotype_likelihood)
        phred = as_phred(likelihoods)
        key = self._declared[0] if len(self._declared) == 1 else "PL" if phred else "GL"
        if self._in_info and key not in call.info:
            values: Any = likelihoods if key == "GL" else phred or [-10 * value for value in likelihoods]
            call.MergeFromString(list_entry(2, key, values))
        if self._in_info or key in self._excluded_format:
            call.ClearField("genotype_likelihood")
