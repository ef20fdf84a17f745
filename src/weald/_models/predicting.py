"""The one way to predict: a model applied to the rows of other samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._forest.predicting import predict
from weald._frames.in_memory import Cells
from weald._genetics.pca.loadings import Loadings
from weald._genotypes import matching
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE
from weald._log import log
from weald._models import variant_warnings as warnings
from weald._models.data import KeptVariants, ModelData, needed_features
from weald._runtime.resources import Resources
from weald._stats.covariates import Term

_BATCH_BYTES = 256 << 20
_BLOCK_BYTES = 16 << 20


@dataclass(frozen=True)
class Rows:
    """Samples to predict, with the parts that the model reads. `cells` has the model's columns, in order."""

    genotypes: Genotypes | None = None
    cells: Cells | None = None
    covariates: pa.Table | None = None


def predict_rows(model: ModelData, rows: Rows, resources: Resources) -> np.ndarray:
    """A row for each sample: its measurement, or the probability of each class."""
    if model.adjustment is None:
        return _forest_predictions(model, rows, resources)
    assert model.variants is not None and rows.genotypes is not None
    components = (
        None if model.loadings is None else _components(model.variants, model.loadings, rows.genotypes)
    )
    baseline = model.adjustment.baseline(model.adjustment.design(rows.covariates, components))
    if rows.covariates is not None:
        _warn_of_other_codings(model.adjustment.terms[: len(model.adjustment.covariates)], rows.covariates)
    return model.adjustment.combine(baseline, _forest_predictions(model, rows, resources))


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


def _forest_predictions(model: ModelData, rows: Rows, resources: Resources) -> np.ndarray:
    """Each forest's columns side by side."""
    used = needed_features(model.forests, None)
    owns = [
        slice(None) if len(model.forests) == 1 else np.searchsorted(used, f.used()) for f in model.forests
    ]
    batches = [
        [
            predict(forest, codes[own], model.forest_classes, resources.threads)
            for forest, own in zip(model.forests, owns, strict=True)
        ]
        for codes in _codes(model, rows, used, resources)
    ]
    return np.block(batches)


def _codes(model: ModelData, rows: Rows, used: np.ndarray, resources: Resources) -> Iterator[np.ndarray]:
    """The codes of the features `used`, a batch of samples at a time."""
    columns = None
    if model.columns is not None and rows.cells is not None:
        used, numbers = np.split(used, [np.searchsorted(used, model.first_column)])
        columns = model.columns.encode(rows.cells, resources.threads, numbers - model.first_column)
        if not len(used):
            yield columns
            return
    assert model.variants is not None and rows.genotypes is not None
    for samples, codes in _variant_codes(model, used, rows.genotypes, resources.spare_memory()):
        yield codes if columns is None else np.vstack([codes, columns[:, samples]])


def _variant_codes(
    model: ModelData, used: np.ndarray, genotypes: Genotypes, memory: int
) -> Iterator[tuple[slice, np.ndarray]]:
    kept = model.variants
    assert kept is not None
    places = np.searchsorted(kept.numbers, used)
    wanted = kept.table.take(places)
    match = matching.match_variants(wanted, genotypes.variants)
    log.info("%s", match)
    warnings.warn_of_absent_contigs(wanted, match)
    warnings.warn_of_skipped_sites(genotypes, match)
    warnings.warn_of_other_calls(genotypes, kept.scale, kept.ploidy)
    step, lacking = max(4, min(_BATCH_BYTES, memory // 3) // max(len(used), 1)), []
    called, sums = np.zeros((2, len(used)), np.int64)
    for samples in (slice(start, start + step) for start in range(0, len(genotypes), step)):
        codes = _with_gaps(kept, match, genotypes[samples])
        lacking.append(_fill(codes, kept.commonest[places], called, sums))
        yield samples, codes
    warnings.warn_of_lost_importance(wanted, model.importance(used), called == 0)
    warnings.warn_of_few_calls(genotypes, np.concatenate(lacking) > (1 - matching.LEAST_SHARE) * len(used))
    if kept.frequencies is not None:
        frequencies = sums / (np.maximum(called, 1) * kept.ploidy * max(kept.scale, 1))
        warnings.warn_of_unknown_alleles(wanted, kept.frequencies[places], frequencies, called)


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
