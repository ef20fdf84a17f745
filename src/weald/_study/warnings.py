"""Signs that a ranking may mislead. Each check gives a sentence with its remedy, or None.

`responses` is what the forests are grown on, as [outputs, samples]: see `Task.responses`, or an
adjustment's residuals. So a warning ends when its remedy has worked.
"""

import numpy as np
from scipy.special import chdtrc

from weald._blas import one_blas_thread
from weald._genetics.kinship.matrix import KinshipVariants, kinship_matrix
from weald._genetics.linkage import evenly
from weald._genotypes.chromosomes import autosomal, sexes_of
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE
from weald._mixed.segments import FEWEST_VARIANTS
from weald._runtime.resources import Limits, open_resources
from weald._stats.normalizing import quantile_normalized
from weald._study.ancestry import Ancestry

_LEVEL = 1e-3
_LEAST_SHARE = 0.005  # of the trait's variance, below which a link is not worth a warning
_SKETCH_VARIANTS = 1_000  # in each half of the genome
_PROBES = 1_000
_PROBE_CELLS = 1 << 22
_FEWEST_FAMILIES = 5  # fewer may well be batches
_MOST_FILTERED = 0.2  # of the variants, for a filter to be advised
_MOST_SKEW, _MOST_EXCESS_KURTOSIS = 1.5, 5.0
_KIN_SAMPLES, _SECOND_DEGREE = 2_000, 0.177
_WHOLE_GENOME = (
    "Give the whole genome and choose the regions with --region, or give its components as --covar."
)


def _shares(responses: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """The share of the responses' variance that each row of `predictors` explains alone."""
    responses = responses - responses.mean(axis=1, keepdims=True)
    predictors = predictors - predictors.mean(axis=1, keepdims=True)
    totals = (predictors**2).sum(axis=1) * (responses**2).sum()
    with one_blas_thread():
        explained = ((predictors @ responses.T) ** 2).sum(axis=1)
    return np.divide(explained, totals, out=np.zeros(len(totals)), where=totals > 0)


def _tail(share: float, responses: np.ndarray, predictors: int = 1) -> float:
    """The chance that unrelated predictors explain this much."""
    freedom = max(len(responses) - 1, 1)
    return float(chdtrc(freedom * predictors, share * responses.shape[1] * freedom))


def follows_ancestry(
    responses: np.ndarray,
    ancestry: Ancestry | None,
    pcs: int = 0,
    has_kinship: bool = False,
    regions: int = 0,
) -> str | None:
    """`pcs` components are adjusted for already. `regions` is their number, if the input has only a few."""
    if pcs and regions:
        return (
            f"The variants lie in only {regions} region{'s' * (regions > 1)}, so their principal components "
            f"describe those regions and can take the signal with them. {_WHOLE_GENOME}"
        )
    if ancestry is None or not ancestry.shared.size or regions == 1:
        return None
    directions = ancestry.shared.shape[1]
    share = min(float(_shares(responses, ancestry.shared.T).sum()), 1)
    if share < _LEAST_SHARE or _tail(share, responses, directions) > _LEVEL:
        return None
    remedy = (
        f"Unless ancestry is what you are studying, adjust for it with --pcs {max(directions, 2 * pcs, 4)}."
    )
    if regions:
        remedy = f"Components of only {regions} regions would take the signal with them. {_WHOLE_GENOME}"
    return (
        f"The trait {'still ' * bool(pcs)}follows ancestry, which explains {share:.1%} of its "
        f"{'remaining ' * bool(pcs)}variance, so variants that only mark ancestry may rank high in importance"
        f"{', though p and q allow for it' * (has_kinship and not regions)}. {remedy}"
    )


def follows_sex(responses: np.ndarray, genotypes: Genotypes) -> str | None:
    sexes = sexes_of(genotypes)
    known, male = np.flatnonzero(sexes), sexes[sexes > 0] == 1
    if not len(known):
        return None
    share = float(_shares(responses[:, known], male[None])[0])
    if share < _LEAST_SHARE or _tail(share, responses[:, known]) > _LEVEL:
        return None
    return (
        f"The trait follows sex, which explains {share:.1%} of its variance, so variants on the sex "
        "chromosomes may rank high for that reason alone. Give sex as a covariate with --covar-name, "
        "or fit each sex apart with --keep."
    )


def missingness_differs(
    responses: np.ndarray,
    classes: int,
    genotypes: Genotypes,
    families: np.ndarray | None = None,
    is_learnt: bool | None = None,
) -> str | None:
    """The variants that lack most calls are tested, and their sum.

    `is_learnt` says whether the predictor learns from missing calls, and is None where nothing predicts.
    """
    samples, missing = genotypes.shape[0], genotypes.stats().missing
    worst = np.argsort(-missing.astype(np.int64), kind="stable")[:_PROBES]
    probes = np.sort(worst[missing[worst] >= 10])
    if not len(probes):
        return None
    lacking, shares, by_family = np.zeros(samples), [], []
    for batch in np.array_split(probes, min(len(probes), -(-len(probes) * samples // _PROBE_CELLS))):
        absent = genotypes.codes(batch) == MISSING_CODE
        lacking += absent.sum(axis=0)
        shares += _shares(responses, absent).tolist()
        by_family += [] if families is None else [_family_share(own, families) for own in absent]
    marked = sum(_tail(share, responses) < _LEVEL**2 / len(probes) for share in shares)
    overall = float(_shares(responses, lacking[None])[0])
    if not marked and (overall < _LEAST_SHARE or _tail(overall, responses) > _LEVEL):
        return None
    found = (
        f"Missing calls {'differ between the classes' if classes else 'follow the trait'}"
        f"{f', clearly so at {marked:,} of the {len(probes):,} variants that lack most' if marked else ''}."
    )
    if families is not None and families.max() + 1 >= _FEWEST_FAMILIES and np.median(by_family) > 0.5:
        advice = (
            " They mostly name the family. The ensemble can use that, as can any model with "
            "--informative-missing, provided that new samples are genotyped as these were."
        )
        return found + advice if is_learnt is False else None
    if is_learnt:
        return (
            f"{found} If they mark a batch, --informative-missing has learnt the batch, and the accuracy "
            "will not hold for new samples. Check with --cv-by and the batch's column."
        )
    lost = np.mean(missing > 0.02 * samples)
    remedy = f"Give the batch as a covariate{', or filter with --geno 0.02' * bool(lost <= _MOST_FILTERED)}."
    trap = " --informative-missing would only learn the batch, unless they mark families instead."
    return (
        f"{found} That often marks a batch, whose other calls may be biased too. "
        f"{remedy}{trap * (is_learnt is not None)}"
    )


def _family_share(values: np.ndarray, families: np.ndarray) -> float:
    """The share of the variance that lies between families, beyond what chance puts there."""
    sizes = np.bincount(families)
    within = np.sum((values - (np.bincount(families, values) / sizes)[families]) ** 2)
    return float(1 - within / (len(values) - len(sizes)) / (values.var(ddof=1) or 1))


def related(genotypes: Genotypes, families: np.ndarray | None) -> str | None:
    """For tests that take the samples as unrelated.

    Kinship counts where both halves of the genome show it.
    """
    if families is None or np.bincount(families).max() < 2:
        chosen = evenly(
            np.flatnonzero(autosomal(genotypes) & (genotypes.stats().maf >= 0.05)), 4 * _SKETCH_VARIANTS
        )
        if len(chosen) < FEWEST_VARIANTS:
            return None
        with open_resources(Limits(threads=1)) as resources:
            halves = (genotypes[:_KIN_SAMPLES, half] for half in np.array_split(chosen, 2))
            first, second = (
                np.tril(kinship_matrix(KinshipVariants.of(half, resources.engine), resources), -1)
                for half in halves
            )
        noise = float((first - second).std())  # of either half, since half of the cells are zeros
        close = np.minimum(first, second) > max(_SECOND_DEGREE, 4 * noise)
        if (close.any(axis=0) | close.any(axis=1)).mean() < 0.02:
            return None
    return (
        "Some samples are related, so p and q are too small if the trait runs in families. "
        "Leave out --kinship none, and a mixed model allows for that."
    )


def is_skewed(values: np.ndarray) -> bool:
    """For a measurement. Ties can keep one skewed whatever is done, and that does not count."""
    (skew, excess), (skew_after, excess_after) = (
        _shape(each) for each in (values, quantile_normalized(values))
    )
    return (abs(skew) > _MOST_SKEW > abs(skew_after)) or (excess > _MOST_EXCESS_KURTOSIS > excess_after)


def _shape(values: np.ndarray) -> tuple[float, float]:
    scaled = values / np.abs(values).max()
    standard = (scaled - scaled.mean()) / scaled.std()
    return float(np.mean(standard**3)), float(np.mean(standard**4) - 3)
