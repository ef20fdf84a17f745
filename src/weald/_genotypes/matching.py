"""A model's variants, found in other genotypes by place and alleles."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._genotypes.cohort import Genotypes
from weald._genotypes.contig_names import UNPLACED, common_names
from weald._genotypes.packing import HIGHEST_CODE, ceiling, pack, rescaling, row_bytes, swap_alleles
from weald._genotypes.regions import contigs_of, plain_contig
from weald._genotypes.source import EMPTY_ALTS, MISSING_CODE, NO_CONTIG, UNKNOWN_ALLELE

LEAST_SHARE = 0.5

_ABSENT = -1
_READ_BYTES = 1 << 20
_TRUSTED_ON_OTHERS = 0.1  # this share of a model found by both alleles shows that the build is the same
_TRUSTED_ALONE = 0.9  # on another build, a site's one base fits half of the variants by chance
_BASES = ["A", "C", "G", "T"]


@dataclass(frozen=True)
class Match:
    """For each wanted variant: its row (-1 if it is absent), and how its alleles were turned to fit.

    `ambiguous` counts the A/T and C/G variants that were found but left out, and so are absent. `rivals`
    has, for a row at a site with several ALT bases, the rows of the others. `empty` marks those found at
    a site without an ALT allele, where everybody who is called has the one allele that it names.
    `repeated` counts the rows that are not used, since another row has the same variant.
    """

    rows: np.ndarray
    swapped: np.ndarray
    flipped: np.ndarray
    ambiguous: int
    rivals: dict[int, list[int]]
    empty: np.ndarray
    repeated: int = 0

    def __getitem__(self, span: slice | np.ndarray) -> "Match":
        """The same for some of the wanted variants."""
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
        ).format(**self.counts) + bool(self.repeated) * (
            f" {self.repeated:,} records repeat one of those variants, and are not used."
        )

    def codes(
        self,
        genotypes: Genotypes,
        commonest: np.ndarray,
        scale: int = 0,
        ploidy: int = 2,
        stated: bool = False,
    ) -> np.ndarray:
        """The wanted variants by the samples of `genotypes`, a byte each, counting the model's ALT allele.

        `commonest`, `scale` and `ploidy` are the model's. `commonest` stands in for whatever is missing.
        Unless the model's calls `stated` its ploidy, that is only the highest count that it saw.
        """
        own, own_is_stated = genotypes.ploidy, genotypes.ploidy in genotypes.stated_ploidies
        too_high = InputError(
            f"The genotypes have up to {own} copies of an allele, but the model was fitted "
            f"on at most {ploidy}. Fit a model on samples of the same ploidy."
        )
        if own > ploidy and (stated or not own_is_stated):
            raise too_high
        if stated and own_is_stated:  # a lower ploidy is scaled up, as in training
            top, straight = ploidy, rescaling(max(genotypes.scale, 1) * own, max(scale, 1) * ploidy)
        else:
            top = own if own_is_stated or not genotypes.scale else ploidy
            straight = rescaling(genotypes.scale, scale)
        highest = min(top * max(scale, 1), HIGHEST_CODE)
        turned = np.where(straight == MISSING_CODE, straight, highest - np.minimum(straight, highest))
        out = np.empty((len(self.rows), genotypes.shape[0]), np.uint8)
        out[:] = commonest[:, None]
        step = max(1, (1 << 19) // max(1, genotypes.shape[0]))
        for table, chosen in ((straight, ~self.swapped), (turned, self.swapped)):
            present = np.flatnonzero(chosen & (self.rows != _ABSENT))
            for block in np.split(present, range(step, len(present), step)):
                given = genotypes.codes(self.rows[block])
                if own > ploidy and ceiling(given, genotypes.scale) > ploidy:
                    raise too_high
                codes = table.take(given)
                codes[self.empty[block, None] & (given > 0)] = MISSING_CODE  # copies of an unnamed allele
                out[block] = np.where(codes == MISSING_CODE, out[block], codes)
        for at in np.flatnonzero(self.swapped & ~self.empty & np.isin(self.rows, list(self.rivals))):
            codes = straight.take(genotypes.codes([self.rows[at], *self.rivals[self.rows[at]]]))
            called = (codes != MISSING_CODE).all(axis=0)
            out[at, called] = highest - np.minimum(codes[:, called].sum(axis=0), highest)
        return out

    def calls(self, genotypes: Genotypes, threads: int = 1) -> np.ndarray:
        """As `codes` at two bits a call, for diploid calls and a model of such. Nothing is filled."""
        samples = genotypes.shape[0]
        out = np.empty((len(self.rows), row_bytes(samples, 0)), np.uint8)
        is_odd = (self.rows == _ABSENT) | self.empty | (self.swapped & np.isin(self.rows, list(self.rivals)))
        plain, odd = np.flatnonzero(~is_odd), np.flatnonzero(is_odd)
        found, step = genotypes.select(variants=self.rows[plain]), max(1, _READ_BYTES // out.shape[1])

        def read(start: int) -> None:
            out[plain[start : start + step]] = found.calls(start, start + step)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(read, range(0, len(plain), step)))
        if self.swapped[plain].any():
            swap_alleles(out, plain[self.swapped[plain]], samples)
        for some in (odd[start : start + step] for start in range(0, len(odd), step)):
            out[some] = pack(self[some].codes(genotypes, np.full(len(some), MISSING_CODE, np.uint8)))
        return out


def match_variants(wanted: pa.Table, found: pa.Table, least_share: float = LEAST_SHARE) -> Match:
    """Find each of `wanted` among `found`, both in the `VARIANTS` schema, or refuse if too few are there.

    Alleles are tried as they stand, swapped, on the other strand, and both.
    """
    as_given, (wanted, found) = (wanted, found), map(_comparable, (wanted, found))
    near = np.flatnonzero(pc.is_in(found["pos"], wanted["pos"].combine_chunks()).to_numpy())
    search = _Search(wanted, found.take(near), contigs_of(found))
    ref, alt = (pc.utf8_upper(wanted[name]) for name in ("ref", "alt"))
    other_ref, other_alt = _complement(ref), _complement(alt)
    single = pc.and_(pc.is_valid(other_ref), pc.is_valid(other_alt)).to_numpy()
    letters = pc.equal(pc.add(pc.binary_length(ref), pc.binary_length(alt)), 2).to_numpy()  # also +/-, or A/B
    symmetric = pc.equal(other_ref, alt).fill_null(False).to_numpy()

    exact = search.find(ref, alt, np.ones(len(wanted), bool))
    swapped = search.find(alt, ref, letters)
    flipped = search.find(other_ref, other_alt, single)
    both = search.find(other_alt, other_ref, single)
    # A>AT and AT>A are different variants, unless the file shows that it does not keep REF first.
    if swapped.any() or both.any() or not (exact & single).any():
        swapped |= search.find(alt, ref, ~single)
    complete = search.rows != _ABSENT
    if search.empty_sites_fit(ref, alt):
        search.find(ref, None, np.ones(len(wanted), bool))
        swapped |= search.find(alt, None, letters)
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
    match = Match(rows, swapped, flipped, int(ambiguous.sum()), rivals, matched & ~complete, search.repeats())
    if match.counts["matched"] < least_share * len(wanted):
        raise InputError(
            f"{match} That is too few: at least {least_share:.0%} are needed. The model has "
            f"{_examples(as_given[0])}, and the genotypes have {_examples(as_given[1])}. "
            + _why_so_few(*as_given, match)
        )
    return match


def _why_so_few(wanted: pa.Table, found: pa.Table, match: Match) -> str:
    unknown = [pc.any(pc.equal(table["ref"], UNKNOWN_ALLELE)).as_py() for table in (wanted, found)]
    if unknown[0] != unknown[1]:
        return (
            f"The {'model was fitted on' if unknown[0] else 'genotypes are'} a matrix that does not say "
            f"which allele it counts. Give its --map the columns ref and alt{', and fit again' * unknown[0]}."
        )
    absent = wanted.filter(pa.array(match.rows == _ABSENT))
    ours, theirs = ({plain_contig(name) for name in contigs_of(table)} for table in (wanted, found))
    placed = pc.is_in(_places(absent, theirs), _places(found, ours).combine_chunks())
    named = pc.is_in(absent["id"], found["id"].combine_chunks(), skip_nulls=True)
    if 2 * match.ambiguous > len(absent):
        return "Some variants are on the other strand, so A/T and C/G cannot be told. Put all on one strand."
    if unknown[0]:
        return "Markers whose alleles are not known are matched by name. Check that the names are the same."
    if 2 * pc.sum(pc.and_(placed, pc.greater(absent["pos"], 0))).as_py() > len(absent):
        return (
            "The places match but the alleles do not, as when one side codes them A and B, or 1 and 2. "
            "Give both the same allele codes, as with `plink2 --update-alleles`."
        )
    if 2 * pc.sum(named).as_py() > len(absent):
        return "The IDs match but the places do not. Check that both use one genome build and contig names."
    return "Check that both use the same genome build, or fit on the variants they share."


def _comparable(variants: pa.Table) -> pa.Table:
    """The same rows, spelt so that one variant looks the same in any file.

    A caller pads the alleles of a site that an indel overlaps, so that A>C becomes AT>CT. A marker
    whose alleles are not known loses its place, and so is found by its name.
    """
    padded = pc.and_(*(pc.greater(pc.binary_length(variants[name]), 1) for name in ("ref", "alt")))
    if pc.any(padded).as_py():
        names = ["pos", "ref", "alt"]
        sites = zip(*(column.to_pylist() for column in variants.select(names).filter(padded)), strict=True)
        for name, values in zip(names, zip(*starmap(_trimmed, sites), strict=True), strict=True):
            old = variants[name].combine_chunks()
            new = pc.replace_with_mask(old, padded.combine_chunks(), pa.array(values, old.type))
            variants = variants.set_column(variants.column_names.index(name), name, new)
    unknown = pc.equal(variants["ref"], UNKNOWN_ALLELE)
    if pc.any(unknown).as_py():
        for name, value in (("chrom", NO_CONTIG), ("pos", 0)):
            new = pc.if_else(unknown, value, variants[name])
            variants = variants.set_column(variants.column_names.index(name), name, new)
    return variants


def _trimmed(pos: int, ref: str, alt: str) -> tuple[int, str, str]:
    """Without the bases that both alleles end with, and then start with. Each keeps at least one."""
    ref, alt = ref.upper(), alt.upper()
    if not set(ref + alt) <= set("ACGTN"):
        return pos, ref, alt
    end = _shared(ref[::-1], alt[::-1])
    ref, alt = ref[: len(ref) - end], alt[: len(alt) - end]
    start = _shared(ref, alt) if pos > 0 else 0
    return pos + start, ref[start:], alt[start:]


def _shared(one: str, other: str) -> int:
    """How many letters both start with, short of the whole of either."""
    most = min(len(one), len(other)) - 1
    return next((at for at in range(most) if one[at] != other[at]), most)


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
        self._found, self._places = found, _places(wanted, theirs)
        self._found_places = _places(found, ours)
        sites = _joined(self._found_places, pc.utf8_upper(found["ref"]))
        self._keys = _joined(sites, pc.utf8_upper(found["alt"]))
        self._empty_sites = pc.if_else(pc.is_in(found["alt"], pa.array(EMPTY_ALTS)), sites, None)
        self._wanted_ids, self._found_ids = wanted["id"], found["id"]
        self._mapped = pc.greater(wanted["pos"], 0).to_numpy()
        # Where both sides use the same IDs, a marker under another ID may be another marker. It is so if
        # the model has that ID as well, or if the contig only gathers what has no place.
        known = pc.is_in(found["id"], wanted["id"].combine_chunks(), skip_nulls=True).to_numpy()
        unplaced = [name for name in contigs_of(found) if plain_contig(name) in UNPLACED and known.any()]
        self._needs_own_id = known | pc.is_in(found["chrom"], pa.array(unplaced, pa.string())).to_numpy()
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
        if not len(ours):
            return np.zeros(len(self.rows), bool)
        theirs = np.flatnonzero(~self._taken & among.is_valid().to_numpy())
        keys, candidates = _joined(self._places, *alleles).take(ours), among.take(theirs)
        first = pc.index_in(keys, candidates.combine_chunks())
        hits = first.fill_null(_ABSENT).to_numpy()
        if not self._is_one_to_one(ours, theirs, hits):
            hits = self._among_equals(ours, theirs, keys, candidates, first)
        paired = np.zeros(len(self.rows), bool)
        paired[ours[hits != _ABSENT]] = True
        self.rows[paired] = theirs[hits[hits != _ABSENT]]
        self._taken[self.rows[paired]] = True
        return paired

    def repeats(self) -> int:
        """How many of those left over are the same variant as one that was paired."""
        if self._taken.all():
            return 0
        ref, alt = (pc.utf8_upper(self._found[name]) for name in ("ref", "alt"))
        ids = pc.if_else(pc.greater(self._found["pos"], 0), "", self._found_ids)
        keys, turned = (_joined(self._found_places, *alleles, ids) for alleles in ((ref, alt), (alt, ref)))
        paired = keys.filter(self._taken).combine_chunks()
        are_letters = pc.equal(pc.add(pc.binary_length(ref), pc.binary_length(alt)), 2)
        same, swapped = (pc.is_in(each, paired, skip_nulls=True) for each in (keys, turned))
        return int((pc.or_(same, pc.and_(swapped, are_letters)).to_numpy() & ~self._taken).sum())

    def _is_one_to_one(self, ours: np.ndarray, theirs: np.ndarray, first: np.ndarray) -> bool:
        """The usual case: each that is found has a `first` candidate of its own, in order, with its ID."""
        ours, first = ours[first != _ABSENT], first[first != _ABSENT]
        ids, other_ids = self._wanted_ids.take(ours), self._found_ids.take(theirs[first])
        by_place = ids.is_null().to_numpy() & self._mapped[ours]
        agree = pc.equal(ids, other_ids).fill_null(False).to_numpy() | by_place
        return bool((np.diff(first) > 0).all() and agree.all())

    def _among_equals(
        self,
        ours: np.ndarray,
        theirs: np.ndarray,
        keys: pa.ChunkedArray,
        candidates: pa.ChunkedArray,
        first: pa.ChunkedArray,
    ) -> np.ndarray:
        """For each of `ours`, the place in `theirs` of the candidate that its ID or its order picks."""
        by_id = pc.index_in(
            _joined(keys, self._wanted_ids.take(ours)),
            _joined(candidates, self._found_ids.take(theirs)).combine_chunks(),
            skip_nulls=True,
        )
        by_order = pc.index_in(_numbered(keys), _numbered(candidates).combine_chunks())
        by_place = pc.if_else(self._mapped[ours], pc.coalesce(by_order, first), None)
        stand_ins = pa.array(theirs).take(by_place)
        other_id = pc.not_equal(self._wanted_ids.take(ours), self._found_ids.take(stand_ins))
        is_another = pc.and_(other_id, pa.array(self._needs_own_id).take(stand_ins)).fill_null(False)
        by_place = pc.if_else(is_another, None, by_place)
        same_id = pc.equal(self._wanted_ids.take(ours), self._found_ids.take(theirs).take(by_order))
        return pc.coalesce(pc.if_else(same_id, by_order, None), by_id, by_place).fill_null(_ABSENT).to_numpy()


def _places(variants: pa.Table, other_contigs: set[str]) -> pa.ChunkedArray:
    contigs = contigs_of(variants)
    plain = [plain_contig(name) for name in contigs]
    common = common_names(plain, other_contigs)
    shared = [name if name in other_contigs else common.get(name, name) for name in plain]
    chrom = pa.array(shared, pa.string()).take(pc.index_in(variants["chrom"], pa.array(contigs, pa.string())))
    return _joined(chrom, variants["pos"].cast(pa.string()))


def _joined(*columns: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*columns, "\t")


def _numbered(keys: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each key with the number of times that it came before."""
    before = np.zeros(len(keys), np.int64)
    first = pc.index_in(keys, keys.combine_chunks()).to_numpy()
    repeats = first != np.arange(len(keys))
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
