"""A model of genotypes applied to other samples."""

import logging
import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._forest.predicting import predict
from weald._genotypes.cohort import Genotypes
from weald._genotypes.matching import (
    LEAST_SHARE,
    match_variants,
    warn_of_absent_contigs,
    warn_of_other_calls,
    warn_of_skipped_sites,
)
from weald._genotypes.source import MISSING_CODE
from weald._memory import cores
from weald._pca.loadings import Loadings
from weald._study.covariates import Term
from weald._study.inputs import covariates_of, filtered_genotypes, having_covariates, sample_names
from weald._study.model import Fitted, KeptVariants, needed_variants
from weald._study.options import Options
from weald._study.run import spare_memory
from weald._study.sheets import SheetSource
from weald.imru import ThreadsEngine

log = logging.getLogger("weald")
_BATCH_BYTES = 256 << 20
_BLOCK_BYTES = 16 << 20


def score_genotypes(model: Fitted, inputs: Any, options: Options) -> tuple[list[str], np.ndarray]:
    """The samples' names, and their scores: NaN for a sample that lacks a covariate."""
    needed = model.adjustment.covariates if model.adjustment else []
    if needed and options.covar is None:
        raise InputError(f"The model is adjusted for {a_few(needed)}. Give a file of them with --covar.")
    if not needed and options.covar is not None:
        raise InputError("--covar: this model uses no covariates. Leave it out.")
    with nullcontext(options.engine) if options.engine else ThreadsEngine(options.threads) as engine:
        genotypes, _ = filtered_genotypes(inputs, options, engine, None, empty_sites=True)
    names = sample_names(genotypes.samples)
    if model.adjustment is None:
        return names, _forest_scores(model, genotypes, options)
    rows, table = np.arange(len(names)), None
    if needed:
        text = [term.name for term in model.adjustment.terms if term.levels is not None]
        sheet = SheetSource.of(options.covar, "covar")
        covariates = covariates_of(sheet, needed, text, genotypes.samples, options)
        rows, table = (
            having_covariates(rows, covariates, genotypes.samples, sheet, "not scored"),
            covariates.table,
        )
    genotypes = genotypes.select(samples=rows)
    assert model.variants is not None
    components = None if model.loadings is None else _components(model.variants, model.loadings, genotypes)
    baseline = model.adjustment.baseline(model.adjustment.design(table, components))
    if table is not None:
        _warn_of_other_codings(model.adjustment.terms[: len(needed)], table)
    scores = np.full((len(names), baseline.shape[1]), np.nan)
    scores[rows] = model.adjustment.combine(baseline, _forest_scores(model, genotypes, options))
    return names, scores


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


def _forest_scores(model: Fitted, genotypes: Genotypes, options: Options) -> np.ndarray:
    """Each forest's columns side by side. A byte a call is held for only so many samples at once."""
    kept = model.variants
    assert kept is not None
    used = needed_variants(model.forests, None)
    places = np.searchsorted(kept.numbers, used)
    match = match_variants(kept.table.take(places), genotypes.variants)
    log.info("%s", match)
    warn_of_absent_contigs(kept.table.take(places), match)
    warn_of_skipped_sites(genotypes, match)
    warn_of_other_calls(genotypes, kept.scale, kept.ploidy)
    step = max(4, min(_BATCH_BYTES, spare_memory(options.memory) // 3) // max(len(used), 1))
    rows = [
        slice(None) if len(model.forests) == 1 else np.searchsorted(used, f.used()) for f in model.forests
    ]
    batches, lacking = [], []
    for start in range(0, genotypes.shape[0], step):
        batch = genotypes.select(samples=np.arange(start, min(start + step, genotypes.shape[0])))
        codes = match.codes(batch, np.full(len(used), MISSING_CODE, np.uint8), kept.scale, kept.ploidy)
        lacking.append(_fill(codes, kept.commonest[places]))
        columns = [
            predict(forest, codes[own], model.forest_classes, options.threads or cores())
            for forest, own in zip(model.forests, rows, strict=True)
        ]
        batches.append(np.hstack(columns))
    _warn_of_few_calls(genotypes, np.concatenate(lacking) > (1 - LEAST_SHARE) * len(used))
    return np.vstack(batches)


def _fill(codes: np.ndarray, commonest: np.ndarray) -> np.ndarray:
    """Put each variant's commonest call where one is missing, and count those places for each sample."""
    lacking, step = np.zeros(codes.shape[1], np.int64), max(1, _BLOCK_BYTES // 4 // codes.shape[1])
    for rows in (slice(start, start + step) for start in range(0, len(codes), step)):
        missing = codes[rows] == MISSING_CODE
        lacking += missing.sum(axis=0)
        np.copyto(codes[rows], commonest[rows, None], where=missing)
    return lacking


def _warn_of_few_calls(genotypes: Genotypes, sparse: np.ndarray) -> None:
    """As in a merged file, where one array's samples have no calls at the other's variants."""
    if sparse.any():
        names = sample_names(genotypes.samples)
        log.warning(
            f"{sparse.sum():,} of {len(names):,} samples have calls at less than {LEAST_SHARE:.0%} of the "
            f"model's variants: {a_few(names[row] for row in np.flatnonzero(sparse))}. Their predictions "
            "rest mostly on the fitted cohort's commonest calls. Impute them, or drop them with --remove."
        )


def _components(kept: KeptVariants, loadings: Loadings, genotypes: Genotypes) -> np.ndarray:
    """The samples' places on the fitted cohort's principal components."""
    try:
        match = match_variants(
            kept.table.take(np.searchsorted(kept.numbers, loadings.variants)), genotypes.variants
        )
    except InputError as error:
        raise InputError(f"For the principal components: {error}") from None
    log.info("For the principal components: %s", match)
    step = max(1, _BLOCK_BYTES // genotypes.shape[0])
    parts = (match[start : start + step] for start in range(0, len(match.rows), step))
    blocks = (
        part.codes(genotypes, np.full(len(part.rows), MISSING_CODE, np.uint8), kept.scale, kept.ploidy)
        for part in parts
    )
    return loadings.project(blocks, kept.scale, match.rows >= 0)
