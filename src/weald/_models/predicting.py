"""The one way to predict: a model applied to the rows of other samples."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from weald._blas import one_blas_thread
from weald._errors import InputError, a_few
from weald._forest.predicting import predict
from weald._forest.trees import Forest
from weald._frames.in_memory import Cells
from weald._genetics.pca.loadings import Loadings
from weald._genotypes import matching
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import fill_calls
from weald._genotypes.source import MISSING_CODE
from weald._log import log
from weald._models import variant_warnings as warnings
from weald._models.data import KeptVariants, ModelData
from weald._models.ensemble import Member
from weald._runtime.resources import Resources
from weald._stats.covariates import Term

_BATCH_BYTES = 256 << 20
_BLOCK_BYTES = 16 << 20
_BLOCK_SAMPLES = 256  # sums over markers take so many samples at a time, so the memory changes no bit


@dataclass(frozen=True)
class Rows:
    """Samples to predict, with the parts that the model reads. `cells` has the model's columns, in order.

    `codes` stands in for `cells`, where they are in the model's bins already.
    """

    genotypes: Genotypes | None = None
    cells: Cells | None = None
    covariates: pa.Table | None = None
    codes: np.ndarray | None = None


@dataclass(frozen=True)
class Predictions:
    """`values` has a row for each sample: its measurement, or the probability of each class.

    `members` has the scores of an ensemble's members. `call_rate` is among the model's variants.
    `widths` multiply the margins of the intervals. A model of several traits predicts those in `traits`.
    """

    values: np.ndarray
    members: dict[str, np.ndarray]
    call_rate: np.ndarray | None
    widths: np.ndarray | float = 1.0
    traits: np.ndarray | None = None


def predict_rows(model: ModelData, rows: Rows, resources: Resources) -> np.ndarray:
    return predict_in_detail(model, rows, resources).values


def predict_in_detail(
    model: ModelData, rows: Rows, resources: Resources, with_widths: bool = False
) -> Predictions:
    design, used = _design(model, rows), model.features()
    members = model.ensemble.members if model.ensemble else ()
    own, scores, rates, widths, traits = [], [], [], [], []
    for codes, reader in _codes(model, rows, used, resources):
        sums = [_marker_sums(member, used, codes, reader, resources.threads) for member in members]
        if with_widths and model.doubt is not None and reader is not None:
            doubted = codes[np.searchsorted(used, model.doubt.errors.variants)]
            work = partial(model.doubt.of_calls, scale=reader.kept.scale)
            widths.append(_by_blocks(work, doubted, resources.threads))
        if model.traits and len(model.traits) > 1 and (first := members[0].effects):
            effects = replace(first, effects=np.column_stack([*model.traits.values()]))
            traits.append(
                _marker_sums(
                    replace(members[0], effects=effects, fixed=effects.effects[:1]),
                    used,
                    codes,
                    reader,
                    resources.threads,
                )
            )
        if reader is not None:
            rates.append(reader.fill(codes[: len(reader.is_found)]))
        walk = partial(
            _walk,
            used=used,
            codes=codes,
            threads=resources.threads,
            packed_samples=None if reader is None else reader.packed_samples,
        )
        own.append(walk(model.forests, model.forest_classes))
        scores.append(
            [x + walk(m.forests, 0) if m.forests else x for m, x in zip(members, sums, strict=True)]
        )
    values, call_rate = np.vstack(own), np.concatenate(rates) if rates else None
    if model.adjustment is not None and model.forests:
        values = model.adjustment.combine(model.adjustment.baseline(design), values)
    if model.ensemble is None:
        return Predictions(values, {}, call_rate)
    baseline = design @ model.ensemble.baseline
    named = {
        member.name: np.vstack(batches)
        + (values[:, -baseline.shape[1] :] if member.fixed is None else design @ member.fixed)
        for member, batches in zip(members, zip(*scores, strict=True), strict=True)
    }
    values = model.ensemble.combine(baseline, list(named.values()))
    return Predictions(
        values,
        named,
        call_rate,
        np.concatenate(widths) if widths else 1.0,
        np.vstack(traits) if traits else None,
    )


def _design(model: ModelData, rows: Rows) -> np.ndarray:
    if model.adjustment is None:
        return np.ones((0 if rows.genotypes is None else len(rows.genotypes), 1))
    assert model.variants is not None and rows.genotypes is not None
    components = (
        None if model.loadings is None else _components(model.variants, model.loadings, rows.genotypes)
    )
    design = model.adjustment.design(rows.covariates, components)
    if rows.covariates is not None:
        _warn_of_other_codings(model.adjustment.terms[: len(model.adjustment.covariates)], rows.covariates)
    return design


def bytes_for_a_sample(model: ModelData) -> int:
    """About what a sample's name and predictions take, until they are written."""
    return 60 + 24 * max(model.task.classes, 1)


def _warn_of_other_codings(terms: Sequence[Term], table: pa.Table) -> None:
    """Sex as 0 and 1 after 1 and 2 moves the mean by two spreads. A cohort of one sex moves it by one."""
    for term in terms:
        if term.levels is None:
            mean = table[term.name].to_numpy().mean()
            if abs(mean - term.centre) > (1.25 + 4 / math.sqrt(len(table))) * term.spread:
                log.warning(
                    f"The covariate {term.name!r} averages {mean:.4g} here, but {term.centre:.4g} (standard "
                    f"deviation {term.spread:.3g}) in the fitted cohort. Check its units and coding."
                )
        elif len(new := table[term.name].filter(term.level_of(table[term.name]).is_null())):
            log.warning(
                f"The covariate {term.name!r} holds {a_few(new.unique().to_pylist())} for {len(new):,} "
                f"samples, which the model never saw. They get the mean effect of the levels that it knows: "
                f"{a_few(term.levels)}."
            )


def _walk(
    forests: Sequence[Forest],
    classes: int,
    used: np.ndarray,
    codes: np.ndarray,
    threads: int,
    packed_samples: int | None,
) -> np.ndarray:
    """Each forest's columns side by side."""
    columns = [np.empty((packed_samples or codes.shape[1], 0))]
    for forest in forests:
        own = forest.used()
        own_codes = codes if len(own) == len(used) else codes[np.searchsorted(used, own)]
        columns.append(predict(forest, own_codes, classes, threads, packed_samples))
    return np.hstack(columns)


class _Reader:
    """Finds the model's variants `used` in other genotypes, and keeps count of what those lack."""

    def __init__(self, model: ModelData, used: np.ndarray, genotypes: Genotypes) -> None:
        assert model.variants is not None
        self._model, self._used, self._genotypes, self.kept = model, used, genotypes, model.variants
        self._places = np.searchsorted(self.kept.numbers, used)
        self._wanted = self.kept.table.take(self._places)
        self._match = matching.match_variants(self._wanted, genotypes.variants)
        self.is_found = self._match.rows >= 0
        self._called, self._sums = np.zeros((2, len(used)), np.int64)
        self._lacking: list[np.ndarray] = []
        self._packs = not (model.ensemble or model.columns or self.kept.scale or genotypes.scale)
        self.packed_samples: int | None = None
        """How many samples the last batch has, if it is of two-bit calls. Trees alone can walk those."""
        log.info("%s", self._match)
        warnings.warn_of_absent_contigs(self._wanted, self._match)
        warnings.warn_of_skipped_sites(genotypes, self._match)
        warnings.warn_of_other_calls(genotypes, self.kept.scale, self.kept.ploidy)
        if genotypes.scale > 1 and not self.kept.scale:
            log.warning("The model was fitted on whole calls, so these dosages are rounded.")

    def batches(self, memory: int, threads: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Codes with their missing calls marked. Give each batch to `fill` before taking the next."""
        least, copies = (_BLOCK_SAMPLES, 5) if self._model.ensemble else (4, 3)
        step = max(1, min(_BATCH_BYTES, memory // copies) // max(len(self._used), 1) // least) * least
        step *= 4 if self._packs else 1
        for samples in (slice(start, start + step) for start in range(0, len(self._genotypes), step)):
            some = self._genotypes[samples] if step < len(self._genotypes) else self._genotypes
            self.packed_samples = len(some) if self._packs else None
            yield (
                samples,
                self._match.calls(some, threads) if self._packs else _with_gaps(self.kept, self._match, some),
            )
        self._warn()

    def fill(self, codes: np.ndarray) -> np.ndarray:
        """Put in the commonest call where one is missing, and give each sample's call rate."""
        commonest = self.kept.commonest[self._places]
        if self.packed_samples is None:
            lacking = _fill(codes, commonest, self._called, self._sums)
        else:
            lacking, gaps = np.zeros(self.packed_samples, np.int64), np.zeros(len(codes), np.int64)
            fill_calls(codes, np.minimum(commonest, 2), lacking, gaps, self._sums)
            self._called += self.packed_samples - gaps
        self._lacking.append(lacking)
        return 1 - lacking / max(len(codes), 1)

    def _warn(self) -> None:
        kept, called, wanted = self.kept, self._called, self._wanted
        if not called.all():
            warnings.warn_of_lost_importance(wanted, self._model.importance(self._used), called == 0)
        sparse = np.concatenate(self._lacking) > (1 - matching.LEAST_SHARE) * len(wanted)
        warnings.warn_of_few_calls(self._genotypes, sparse)
        if kept.frequencies is not None:
            frequencies = self._sums / (np.maximum(called, 1) * kept.ploidy * max(kept.scale, 1))
            warnings.warn_of_unknown_alleles(wanted, kept.frequencies[self._places], frequencies, called)


def _codes(
    model: ModelData, rows: Rows, used: np.ndarray, resources: Resources
) -> Iterator[tuple[np.ndarray, _Reader | None]]:
    """The codes of the features `used`, a batch of samples at a time, and the reader of its variants."""
    columns = None
    if model.columns is not None:
        used, numbers = np.split(used, [np.searchsorted(used, model.first_column)])
        if rows.codes is not None:
            columns = rows.codes[numbers - model.first_column]
        else:
            assert rows.cells is not None
            columns = model.columns.encode(rows.cells, resources.threads, numbers - model.first_column)
        if not len(used):
            yield columns, None
            return
    assert rows.genotypes is not None
    reader = _Reader(model, used, rows.genotypes)
    for samples, codes in reader.batches(resources.spare_memory(), resources.threads):
        yield codes if columns is None else np.vstack([codes, columns[:, samples]]), reader


def _marker_sums(
    member: Member, used: np.ndarray, codes: np.ndarray, reader: _Reader | None, threads: int
) -> np.ndarray:
    """What the member's effects and kernel give for each sample."""
    assert reader is not None

    def block(own: np.ndarray) -> np.ndarray:
        total = np.zeros((own.shape[1], 1 if member.fixed is None else member.fixed.shape[1]))
        for part in (member.effects, member.kernel, member.features):
            if part is not None:
                total += part.of_calls(own[np.searchsorted(used, part.variants)], reader.kept.scale)
        if member.missingness is not None:
            rows = np.searchsorted(used, member.missingness.variants)
            total += member.missingness.of_missingness(own[rows], reader.is_found[rows])
        return total

    return _by_blocks(block, codes, threads)


def _by_blocks(work: Callable[[np.ndarray], np.ndarray], codes: np.ndarray, threads: int) -> np.ndarray:
    blocks = [codes[:, start : start + _BLOCK_SAMPLES] for start in range(0, codes.shape[1], _BLOCK_SAMPLES)]
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(work, blocks)))


def _with_gaps(kept: KeptVariants, match: matching.Match, genotypes: Genotypes) -> np.ndarray:
    missing = np.full(len(match.rows), MISSING_CODE, np.uint8)
    return match.codes(genotypes, missing, kept.scale, kept.ploidy, kept.states_ploidy)


def _fill(codes: np.ndarray, commonest: np.ndarray, called: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Put each variant's commonest call where one is missing, and count those places for each sample.

    Each variant's other calls are counted into `called`, and added to `sums`.
    """
    lacking, step = np.zeros(codes.shape[1], np.int64), max(1, _BLOCK_BYTES // 4 // codes.shape[1])
    for rows in (slice(start, start + step) for start in range(0, len(codes), step)):
        missing = codes[rows] == MISSING_CODE
        lacking += missing.sum(axis=0)
        gaps = np.count_nonzero(missing, axis=1)
        called[rows] += codes.shape[1] - gaps
        sums[rows] += codes[rows].sum(axis=1, dtype=np.int64) - MISSING_CODE * gaps
        np.copyto(codes[rows], commonest[rows, None], where=missing)
    return lacking


def _components(kept: KeptVariants, loadings: Loadings, genotypes: Genotypes) -> np.ndarray:
    """The samples' places on the fitted cohort's principal components."""
    try:
        match = matching.match_variants(
            kept.table.take(np.searchsorted(kept.numbers, loadings.variants)), genotypes.variants
        )
    except InputError as error:
        raise InputError(f"For the principal components: {error}") from None
    log.info("For the principal components: %s", match)
    step = max(1, _BLOCK_BYTES // genotypes.shape[0])
    parts = (match[start : start + step] for start in range(0, len(match.rows), step))
    blocks = (_with_gaps(kept, part, genotypes) for part in parts)
    return loadings.project(blocks, kept.scale, match.rows >= 0)
