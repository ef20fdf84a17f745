"""Finding genotyped samples by the IDs that a file gives."""

from collections.abc import Collection, Sequence
from functools import cached_property

from weald._errors import a_few
from weald._genotypes.source import Samples
from weald._spelling import respelling

ABSENT, SHARED = -1, -2
Key = tuple[str | None, str]
"""A family ID, if there is one, and a sample ID."""


class SampleIndex:
    """Finds samples by whole ID, or by family and individual ID."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._by_id: dict[str, int] = {}
        for index, name in enumerate(samples.ids):
            self._by_id[name] = SHARED if name in self._by_id else index
        self.has_families = samples.families is not None and set(samples.families) != {"0"}
        pairs = zip(samples.families or (), samples.ids, strict=False) if self.has_families else ()
        self._by_pair = {pair: index for index, pair in enumerate(pairs)}

    @cached_property
    def _by_other_form(self) -> dict[str, int]:
        """PLINK joins FID and IID by an underscore in some files, and in others keeps them apart."""
        ids = self._samples.ids
        if self._samples.families is not None:
            joined = [f"{family}_{name}" for family, name in zip(self._samples.families, ids, strict=True)]
            return {name: at for at, name in enumerate(joined)} if len(set(joined)) == len(ids) else {}
        if all(name.startswith("0_") for name in ids):
            return {name[2:]: at for at, name in enumerate(ids)}
        halves = {name[: len(name) // 2]: at for at, name in enumerate(ids)}
        return halves if [f"{half}_{half}" for half in halves] == list(ids) else {}

    def find(self, family: str | None, name: str) -> int:
        """The sample's index, `ABSENT` if there is none, or `SHARED` if several families have that ID."""
        if family is None:
            is_other = name not in self._by_id and ("_" in name or self._samples.families is None)
            return (self._by_other_form if is_other else self._by_id).get(name, ABSENT)
        if (family, name) in self._by_pair:
            return self._by_pair[family, name]
        if self.has_families and family != "0":
            return self._by_other_form.get(f"{family}_{name}", ABSENT)
        # PLINK writes a sample to a VCF as FID_IID.
        return self._by_id.get(name, self._by_id.get(f"{family}_{name}", ABSENT))

    def has(self, name: str | None) -> bool:
        return name is not None and self.find(None, name) != ABSENT

    def examples(self, with_families: bool) -> str:
        if with_families and self.has_families:
            return a_few(map(" ".join, self._by_pair))
        return a_few(self._samples.ids)

    def others(self, found: Collection[int]) -> list[str]:
        return [name for index, name in enumerate(self._samples.ids) if index not in found]

    def near_misses(self, unmatched: Sequence[Key], found: Collection[int]) -> str:
        """A sentence on why `unmatched` may be samples other than those `found`, or nothing."""
        others = self.others(found) if unmatched else []
        left = set(others)
        if same := [key for key in unmatched if key[1] in left]:
            return (
                f"The IIDs match but the FIDs do not, for {len(same):,} such as {spelt(same[0])!r}. "
                "If they are the same samples, correct the FID column, or remove it."
            )
        return respelling((name for _, name in unmatched), others)


def spelt(key: Key) -> str:
    return " ".join(filter(None, key))
