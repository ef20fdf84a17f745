"""A model of genotypes applied to other samples."""

import logging
from contextlib import nullcontext
from typing import Any

import numpy as np

from weald._errors import InputError, a_few
from weald._forest.predicting import predict
from weald._genotypes.cohort import Genotypes
from weald._genotypes.matching import (
    match_variants,
    warn_of_absent_contigs,
    warn_of_other_calls,
    warn_of_skipped_sites,
)
from weald._genotypes.source import MISSING_CODE
from weald._memory import cores
from weald._pca.loadings import Loadings
from weald._study.inputs import covariates_of, filtered_genotypes, having_covariates, sample_names
from weald._study.model import Fitted, KeptVariants, needed_variants
from weald._study.options import Options
from weald._study.run import spare_memory
from weald._study.sheets import Sheet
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
        sheet = Sheet.of(options.covar, "covar")
        covariates = covariates_of(sheet, needed, text, genotypes.samples, options)
        rows, table = (
            having_covariates(rows, covariates, genotypes.samples, sheet, "not scored"),
            covariates.table,
        )
    genotypes = genotypes.select(samples=rows)
    assert model.variants is not None
    components = None if model.loadings is None else _components(model.variants, model.loadings, genotypes)
    baseline = model.adjustment.baseline(model.adjustment.design(table, components))
    scores = np.full((len(names), baseline.shape[1]), np.nan)
    scores[rows] = model.adjustment.combine(baseline, _forest_scores(model, genotypes, options))
    return names, scores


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
    batches = []
    for start in range(0, genotypes.shape[0], step):
        batch = genotypes.select(samples=np.arange(start, min(start + step, genotypes.shape[0])))
        codes = match.codes(batch, kept.commonest[places], kept.scale, kept.ploidy)
        columns = [
            predict(forest, codes[own], model.forest_classes, options.threads or cores())
            for forest, own in zip(model.forests, rows, strict=True)
        ]
        batches.append(np.hstack(columns))
    return np.vstack(batches)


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
