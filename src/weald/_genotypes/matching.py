"""A model's variants, found in other genotypes by place and alleles."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import HIGHEST_CODE, rescaling
from weald._genotypes.regions import contigs_of, plain_contig
from weald._genotypes.source import EMPTY_ALTS, MISSING_CODE, NO_ALT, NO_ALT_STORED, NO_ALT_VARIANTS, ROUNDED
from weald._log import log

LEAST_SHARE = 0.5

_ABSENT = -1
_TRUSTED_ON_OTHERS = 0.1  # this share of a model found by both alleles shows that the build is the same
_TRUSTED_ALONE = 0.9  # on another build, a site's one base fits half of the variants by chance
_BASES = ["A", "C", "G", "T"]
# PLINK numbers the human contigs that have no number.
_PLINK_NAMES = {"23": "X", "24": "Y", "25": "X", "26": "MT", "XY": "X", "PAR1": "X", "PAR2": "X"}


@dataclass(frozen=True)
class Match:
    """For each wanted variant: its row (-1 if it is absent), and how its alleles were turned to fit.

    `ambiguous` counts the A/T and C/G variants that were found but left out, and so are absent. `rivals`
    has, for a row at a site with several ALT bases, the rows of the others. `empty` marks those found at
    a site without an ALT allele, where everybody who is called has the one allele that it names.
    """

    rows: np.ndarray
    swapped: np.ndarray
    flipped: np.ndarray
    ambiguous: int
    rivals: dict[int, list[int]]
    empty: np.ndarray

    def __getitem__(self, span: slice) -> "Match":
        """The same for a run of the wanted variants."""
        rows, swapped, flipped, empty = (a[span] for a in (self.rows, self.swapped, self.flipped, self.empty))
        return Match(rows, swapped, flipped, self.ambiguous, self.rivals, empty)

    @property
    def counts(self) -> dict[str, int]:
        matched = int((self.rows != _ABSENT).sum())
        return {
            "wanted": len(self.rows),
            "matched": matched,
            "swapped": int(self.swapped.sum()),
            "flipped": int(self.flipped.sum()),
            "ambiguous": self.ambiguous,
            "absent": len(self.rows) - matched - self.ambiguous,
        }

    def __str__(self) -> str:
        return (
            "Matched {matched:,} of the model's {wanted:,} variants ({swapped:,} with REF and ALT swapped, "
            "{flipped:,} on the other strand); {absent:,} absent, {ambiguous:,} A/T or C/G left out."
        ).format(**self.counts)

    def codes(
        self, genotypes: Genotypes, commonest: np.ndarray, scale: int = 0, ploidy: int = 2
    ) -> np.ndarray:
        """The wanted variants by the samples of `genotypes`, a byte each, counting the model's ALT allele.

        `commonest`, `scale` and `ploidy` are the model's. `commonest` stands in for whatever is missing.
        """
        if genotypes.ploidy > ploidy:
            raise InputError(
                f"The genotypes have up to {genotypes.ploidy} copies of an allele, but the model was fitted "
                f"on at most {ploidy}. Fit a model on samples of the same ploidy."
            )
        ploidy = ploidy if genotypes.scale else 2
        straight = rescaling(genotypes.scale, scale)
        highest = min(ploidy * max(scale, 1), HIGHEST_CODE)
        turned = np.where(straight == MISSING_CODE, straight, highest - np.minimum(straight, highest))
        out = np.empty((len(self.rows), genotypes.shape[0]), np.uint8)
        out[:] = commonest[:, None]
        step = max(1, (1 << 22) // max(1, genotypes.shape[0]))
        for table, chosen in ((straight, ~self.swapped), (turned, self.swapped)):
            present = np.flatnonzero(chosen & (self.rows != _ABSENT))
            for block in np.split(present, range(step, len(present), step)):
                given = genotypes.codes(self.rows[block])
                codes = table.take(given)
                codes[self.empty[block, None] & (given > 0)] = MISSING_CODE  # copies of an unnamed allele
                out[block] = np.where(codes == MISSING_CODE, out[block], codes)
        for at in np.flatnonzero(self.swapped & ~self.empty & np.isin(self.rows, list(self.rivals))):
            codes = straight.take(genotypes.codes([self.rows[at], *self.rivals[self.rows[at]]]))
            called = (codes != MISSING_CODE).all(axis=0)
            out[at, called] = highest - np.minimum(codes[:, called].sum(axis=0), highest)
        return out


def warn_of_other_calls(genotypes: Genotypes, scale: int, ploidy: int) -> None:
    """Say where the genotypes are coarser than those of a model with this `scale` and `ploidy`."""
    if ploidy > 2 and not genotypes.scale:
        log.warning(
            "The genotypes are diploid, but the model was fitted on up to %d copies of an allele. If "
            "polyploid calls were cut to two alleles, as for PLINK, the predictions are wrong.",
            ploidy,
        )
    elif scale > 1 >= genotypes.scale and genotypes.notes[ROUNDED]:
        log.warning("The model was fitted on dosages, but these were rounded to calls. Add --dosages.")


def warn_of_absent_contigs(wanted: pa.Table, match: Match) -> None:
    """A forgotten chromosome's file can leave enough variants to go on, and still hold all the signal."""
    present = set(wanted["chrom"].filter(pa.array(match.rows != _ABSENT)).unique().to_pylist())
    if absent := [name for name in contigs_of(wanted) if name not in present]:
        log.warning(
            "None of the model's variants on %s were found, so the predictions ignore them. If each "
            "chromosome has its own file, give them all.",
            a_few(absent),
        )


def warn_of_skipped_sites(genotypes: Genotypes, match: Match) -> None:
    """Genotypes that are already read no longer have the sites without an ALT allele."""
    skipped = sum(genotypes.notes[note] for note in (NO_ALT, NO_ALT_STORED, NO_ALT_VARIANTS))
    if skipped and match.counts["absent"]:
        log.warning(
            "%s sites without an ALT allele were skipped when these genotypes were read, so the model's "
            "variants there count as absent. Give `predict` the original files, or the store's path, and it "
            "uses their calls.",
            f"{skipped:,}",
        )


def match_variants(wanted: pa.Table, found: pa.Table, least_share: float = LEAST_SHARE) -> Match:
    """Find each of `wanted` among `found`, both in the `VARIANTS` schema, or refuse if too few are there.

    Alleles are tried as they stand, swapped, on the other strand, and both.
    """
    near = np.flatnonzero(pc.is_in(found["pos"], wanted["pos"].combine_chunks()).to_numpy())
    search = _Search(wanted, found.take(near), contigs_of(found))
    ref, alt = (pc.utf8_upper(wanted[name]) for name in ("ref", "alt"))
    other_ref, other_alt = _complement(ref), _complement(alt)
    single = pc.and_(pc.is_valid(other_ref), pc.is_valid(other_alt)).to_numpy()
    symmetric = pc.equal(other_ref, alt).fill_null(False).to_numpy()

    exact = search.find(ref, alt, np.ones(len(wanted), bool))
    swapped = search.find(alt, ref, single)
    flipped = search.find(other_ref, other_alt, single)
    both = search.find(other_alt, other_ref, single)
    # A>AT and AT>A are different variants, unless the file shows that it does not keep REF first.
    if swapped.any() or both.any() or not (exact & single).any():
        swapped |= search.find(alt, ref, ~single)
    complete = search.rows != _ABSENT
    if search.empty_sites_fit(ref, alt):
        search.find(ref, None, np.ones(len(wanted), bool))
        swapped |= search.find(alt, None, single)
        flipped |= search.find(other_ref, None, single)
        both |= search.find(other_alt, None, single)
        if swapped.any() or both.any():
            swapped |= search.find(alt, None, ~single)
    swapped, flipped = swapped | both, flipped | both

    matched = search.rows != _ABSENT
    ambiguous = symmetric & matched & flipped.any()
    rows = np.full(len(wanted), _ABSENT)
    rows[matched & ~ambiguous] = near[search.rows[matched & ~ambiguous]]
    swapped &= ~ambiguous
    rivals = _rivals(found, near) if swapped.any() else {}
    match = Match(rows, swapped, flipped, int(ambiguous.sum()), rivals, matched & ~complete)
    if match.counts["matched"] < least_share * len(wanted):
        raise InputError(
            f"{match} That is too few: at least {least_share:.0%} are needed. The model has "
            f"{_examples(wanted)}, and the genotypes have {_examples(found)}. Check that both use the same "
            "genome build, or fit on the variants they share."
        )
    return match


def _rivals(found: pa.Table, near: np.ndarray) -> dict[int, list[int]]:
    """See `Match`. With A>G wanted and G>A,T found, the copies of G are those that are neither A nor T."""
    table = found.take(near)
    sites = _joined(table["chrom"], table["pos"].cast(pa.string()), pc.utf8_upper(table["ref"]))
    site, alts = pc.index_in(sites, sites.combine_chunks()).to_numpy(), pc.utf8_upper(table["alt"])
    bases = pc.and_(pc.is_in(alts, pa.array(_BASES)), pc.greater(table["pos"], 0)).to_numpy()
    shared = np.flatnonzero(bases & (np.bincount(site[bases], minlength=len(site))[site] > 1))
    entries = list(zip(near[shared].tolist(), site[shared], alts.take(shared).to_pylist(), strict=True))
    alleles: dict[int, dict[str, int]] = {}
    for row, place, alt in entries:
        alleles.setdefault(place, {}).setdefault(alt, row)
    return {row: [at for base, at in alleles[place].items() if base != alt] for row, place, alt in entries}


class _Search:
    """Pairs wanted variants with found ones. What one search has paired is closed to later ones."""

    def __init__(self, wanted: pa.Table, found: pa.Table, found_contigs: list[str]) -> None:
        ours, theirs = (
            {plain_contig(name) for name in names} for names in (contigs_of(wanted), found_contigs)
        )
        self._places = _places(wanted, theirs)
        self._found_places = _places(found, ours)
        sites = _joined(self._found_places, pc.utf8_upper(found["ref"]))
        self._keys = _joined(sites, pc.utf8_upper(found["alt"]))
        self._empty_sites = pc.if_else(pc.is_in(found["alt"], pa.array(EMPTY_ALTS)), sites, None)
        self._wanted_ids, self._found_ids = wanted["id"], found["id"]
        self._mapped = pc.greater(wanted["pos"], 0).to_numpy()
        self._taken = np.zeros(len(found), bool)
        self.rows = np.full(len(wanted), _ABSENT)

    def empty_sites_fit(self, ref: pa.ChunkedArray, alt: pa.ChunkedArray) -> bool:
        """Whether to use sites without an ALT allele. Some base is at every place of the wrong build, too."""
        places = self._found_places.filter(self._empty_sites.is_valid())
        if not len(places):
            return False
        met = pc.is_in(self._places, places.combine_chunks()).to_numpy()
        sites = self._empty_sites.combine_chunks()
        fitting = pc.or_(*(pc.is_in(_joined(self._places, allele), sites) for allele in (ref, alt)))
        found_whole = (self.rows != _ABSENT).sum() >= _TRUSTED_ON_OTHERS * len(self.rows)
        return bool(found_whole or fitting.to_numpy().sum() >= _TRUSTED_ALONE * met.sum())

    def find(self, ref: pa.ChunkedArray, alt: pa.ChunkedArray | None, allowed: np.ndarray) -> np.ndarray:
        """Pair those still absent, and mark them. Among equals the ID decides, and then the order.

        An `alt` of None looks among the sites without an ALT allele.
        """
        among, alleles = (self._empty_sites, [ref]) if alt is None else (self._keys, [ref, alt])
        ours = np.flatnonzero(allowed & (self.rows == _ABSENT))
        theirs = np.flatnonzero(~self._taken & among.is_valid().to_numpy())
        keys, candidates = _joined(self._places, *alleles).take(ours), among.take(theirs)
        by_id = pc.index_in(
            _joined(keys, self._wanted_ids.take(ours)),
            _joined(candidates, self._found_ids.take(theirs)).combine_chunks(),
            skip_nulls=True,
        )
        by_order = pc.index_in(_numbered(keys), _numbered(candidates).combine_chunks())
        first = pc.index_in(keys, candidates.combine_chunks())
        by_place = pc.if_else(self._mapped[ours], pc.coalesce(by_order, first), None)
        same_id = pc.equal(self._wanted_ids.take(ours), self._found_ids.take(theirs).take(by_order))
        hits = pc.coalesce(pc.if_else(same_id, by_order, None), by_id, by_place).fill_null(_ABSENT).to_numpy()
        paired = np.zeros(len(self.rows), bool)
        paired[ours[hits != _ABSENT]] = True
        self.rows[paired] = theirs[hits[hits != _ABSENT]]
        self._taken[self.rows[paired]] = True
        return paired


def _places(variants: pa.Table, other_contigs: set[str]) -> pa.ChunkedArray:
    contigs = contigs_of(variants)
    plain = [plain_contig(name) for name in contigs]
    shared = [name if name in other_contigs else _PLINK_NAMES.get(name, name) for name in plain]
    chrom = pa.array(shared, pa.string()).take(pc.index_in(variants["chrom"], pa.array(contigs, pa.string())))
    return _joined(chrom, variants["pos"].cast(pa.string()))


def _joined(*columns: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*columns, "\t")


def _numbered(keys: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each key with the number of times that it came before."""
    before = np.zeros(len(keys), np.int64)
    first = pc.index_in(keys, keys.combine_chunks()).to_numpy()
    _, starts = np.unique(first, return_index=True)
    repeats = np.ones(len(keys), bool)
    repeats[starts] = False
    seen: Counter[int] = Counter()
    for at in np.flatnonzero(repeats):
        seen[first[at]] += 1
        before[at] = seen[first[at]]
    return _joined(keys, pa.array(before).cast(pa.string()))


def _complement(alleles: pa.ChunkedArray) -> pa.ChunkedArray:
    """The other strand's base, or null for an allele that is not one base."""
    return pa.array(_BASES[::-1]).take(pc.index_in(alleles, pa.array(_BASES)))


def _examples(variants: pa.Table) -> str:
    return a_few(("{chrom}:{pos} {ref}>{alt}".format(**row) for row in variants[:4].to_pylist()), 3)
