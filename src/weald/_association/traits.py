"""A trait's tests in the mixed model, whatever its kind: a measurement, two classes, or more."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from weald._blas import one_blas_thread
from weald._genetics.sex import on_contigs, sexes_of
from weald._inputs.notes import Notes
from weald._log import log
from weald._mixed.association import test_variants
from weald._mixed.kinship import Kinship, Multiplier, multiplying
from weald._mixed.null_model import Heritability, NullModel, fit_linear, fit_logistic
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._stats.significance import joined_p

MOST_CLASSES = 30
_NAMES = ("beta", "se", "p_additive", "p_genotypic")


@dataclass(frozen=True)
class MixedTests:
    """`columns` are `beta`, `se`, `p_additive` and `p_genotypic`. `null_p` is as in `_mixed.scan.Sums`.

    `residuals` and `baseline`, which is what the covariates alone predict, have a row for each class tested.
    """

    columns: dict[str, np.ndarray]
    null_p: np.ndarray
    residuals: np.ndarray
    baseline: np.ndarray
    heritability: Heritability | None


def mixed_tests(
    targets: Targets,
    kinship: Kinship | None,
    nulls: int,
    seed: int,
    notes: Notes,
    resources: Resources,
    checkpoint: Checkpoint,
) -> MixedTests:
    """Of more than two classes, each is tested against the rest, and their p-values are joined."""
    cohort, (design, baseline) = targets.cohort, targets.covariate_fit()
    genotypes, responses = cohort.genotypes, cohort.task.responses(cohort.values)
    assert genotypes is not None
    if len(responses) > MOST_CLASSES:
        largest = np.sort(np.argsort(-responses.sum(axis=1), kind="stable")[:MOST_CLASSES])
        responses, baseline = responses[largest], baseline[largest]
        notes.add_method(f"Only the {MOST_CLASSES} largest classes were tested.")
    found = np.full((len(responses), len(_NAMES), genotypes.shape[1]), np.nan)
    null_p, residuals, is_calibrated = np.ones((2, nulls)), np.empty(responses.shape), False
    is_exact = kinship is None or kinship.is_exact(genotypes.shape[1])
    with (
        one_blas_thread(),
        nullcontext() if kinship is None else multiplying(kinship, resources, checkpoint) as by,
    ):
        heritability = fit_linear(responses[0], design, by).heritability if cohort.task.classes == 2 else None
        for part, (variants, own_design) in enumerate(_parts(targets, design, notes)):
            for at, (response, risk) in enumerate(zip(responses, baseline, strict=True)):
                model = _null_model(targets, response, own_design, risk, by)
                heritability, residuals[at] = heritability or model.heritability, model.residuals
                if not variants.any():
                    continue
                # Classes have null traits of their own, so the chance of a false hit adds up over them.
                tests = test_variants(
                    model,
                    genotypes.select(variants=variants),
                    by,
                    resources,
                    nulls,
                    seed + (at + part * MOST_CLASSES << 32),
                    is_skewed=cohort.follow_up is not None,
                    is_exact=is_exact,
                )
                found[at][:, variants] = [getattr(tests, name) for name in _NAMES]
                null_p = np.minimum(null_p, tests.null_p * len(responses))
                is_calibrated |= not is_exact and model.ratio > 0
    if heritability is not None:
        scale = ", on the observed scale" * bool(cohort.task.classes)
        log.info(
            "Heritability: %.3f (standard error %.3f)%s.",
            heritability.value,
            heritability.standard_error,
            scale,
        )
    if is_calibrated:
        notes.methods.append(
            "The covariance was solved by conjugate gradients. The variance of a score was exact for the top "
            "hits, and otherwise calibrated on a sample of variants."
        )
    return MixedTests(_joined(found), null_p, residuals, baseline, heritability)


def _null_model(
    targets: Targets, response: np.ndarray, design: np.ndarray, risk: np.ndarray, by: Multiplier | None
) -> NullModel:
    if targets.cohort.task.classes:
        return fit_logistic(response, design, risk, by)
    return fit_linear(response, design, by, targets.cohort.weights)


def _parts(targets: Targets, design: np.ndarray, notes: Notes) -> Sequence[tuple[np.ndarray, np.ndarray]]:
    """Variants, with the design that they are tested under.

    Calls on a sex chromosome tell the sexes apart.
    """
    genotypes = targets.cohort.genotypes
    assert genotypes is not None
    sexed, with_sex = on_contigs(genotypes, "X|Y|Z|W"), design
    for is_sex in sexes_of(targets.cohort.whole_genome) == np.array([[1], [2]]) if sexed.any() else ():
        wider = np.column_stack([with_sex, is_sex])
        if (
            np.linalg.matrix_rank(
                np.column_stack([wider, targets.cohort.values / np.abs(targets.cohort.values).max()])
            )
            > wider.shape[1]
        ):
            with_sex = wider
    if with_sex is design:
        return [(np.ones(len(sexed), bool), design)]
    notes.add_method("Sex was a further covariate in the tests on the sex chromosomes.")
    return [(~sexed, design), (sexed, with_sex)]


def _joined(found: np.ndarray) -> dict[str, np.ndarray]:
    if len(found) == 1:
        return dict(zip(_NAMES, found[0], strict=True))
    no_effect = np.full(found.shape[2], np.nan)
    return dict(
        zip(_NAMES, (no_effect, no_effect, joined_p(*found[:, 2]), joined_p(*found[:, 3])), strict=True)
    )
