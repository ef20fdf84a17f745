"""Whether a variant's effect depends on a covariate.

The columns are the variant's ALT count, and that times each column of the covariate. The null model has let
the trait's noise follow the covariate. But relatives may also share their response to it, which no kinship
of main effects takes up. So the variance of the tests is calibrated on variants from all over the genome.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np
from scipy.special import chdtrc, fdtrc

from weald._association.scores import standardised
from weald._association.tails import Tails
from weald._blas import one_blas_thread
from weald._genetics.linkage import evenly
from weald._genotypes.chromosomes import autosomal, sex_linked
from weald._genotypes.cohort import Genotypes
from weald._inputs.interaction import Modifier
from weald._linalg.coding import Coding
from weald._mixed.fitting import Fit, Trait, fit_trait
from weald._mixed.null_model import NullModel, TraitNull
from weald._mixed.precision import Factored, LowRank, Scorer
from weald._stats.significance import LEAST_P, joined_p

_CELLS_AT_ONCE, _CALIBRATING, _COMMON = 1 << 21, 8000, 0.05
_COLLINEAR, _LEAST_FACTOR = 1e-3, 0.8
_LARGEST, _MEAN_BELOW_IT = (
    9.0,
    0.995,
)  # a chi-squared that counts in the calibration, and the mean when so cut
_BENDS, _OVERSHOOTS = 4.0, 3.3  # the z of a main effect, and of an interaction, from which each is refitted
_ROWS = np.dtype([(name, float) for name in ("main", "squares", "df", "beta", "se")])
"""Chi-squared for the main effect and for the interaction given that, with their tails corrected."""


def interaction_tests(
    null: NullModel, modifier: Modifier, genotypes: Genotypes, whole: Genotypes, threads: int
) -> tuple[dict[str, np.ndarray], float]:
    """The columns for `assoc.tsv`, and what their variance was multiplied by.

    The tested `genotypes`, and those of the `whole` genome, have the trait's own samples.
    """
    classes: dict[int, list[_Tester]] = {}
    for trait in null.traits:
        classes.setdefault(trait.sampled.number, []).append(_Tester(trait, modifier))
    found, factors = [], []
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        for testers in classes.values():
            rows, factor = _scan(testers, null, genotypes, pool), testers[0].own_factor
            if null.has_kinship:
                chosen = evenly(
                    np.flatnonzero(autosomal(whole) & (whole.stats().maf >= _COMMON)), _CALIBRATING
                )
                factor = _calibration(
                    rows[chosen] if whole is genotypes else _scan(testers, null, whole[:, chosen], pool)
                )
            found.append(testers[0].columns(rows, factor))
            factors.append(factor)
    columns = found[0]
    if len(found) > 1:
        columns = {
            name: joined_p(*(own[name] for own in found)) if name.startswith("p_") else np.nan * values
            for name, values in columns.items()
        }
    return columns, max(factors) if null.has_kinship else 1.0


def _calibration(rows: np.ndarray) -> float:
    """The mean chi-squared, with large ones cut down so that true interactions hardly count."""
    rows, factor = rows[rows["df"] > 0], 1.0
    for _ in range(5 * bool(len(rows))):
        mean = np.minimum(rows["squares"] / rows["df"], _LARGEST * factor).mean()
        factor = max(float(mean) / _MEAN_BELOW_IT, _LEAST_FACTOR)
    return factor


def _scan(
    testers: list["_Tester"], null: NullModel, genotypes: Genotypes, pool: ThreadPoolExecutor
) -> np.ndarray:
    rows = np.zeros(genotypes.shape[1], _ROWS)
    for segment, is_sex, variants in null.segments.grouped(genotypes.variants, sex_linked(genotypes)):
        tester = next(own for own in testers if own.trait.sampled.serves(is_sex))
        step = max(_CELLS_AT_ONCE // (len(genotypes) * len(tester.factors)), 16)
        pieces = [genotypes[:, variants[start : start + step]] for start in range(0, len(variants), step)]
        rows[variants] = np.concatenate(
            list(pool.map(partial(tester.test, tester.trait.scorer(segment)), pieces))
        )
    return rows


class _Tester:
    """A variant's columns are its count times each of the `factors`."""

    def __init__(self, trait: TraitNull, modifier: Modifier) -> None:
        self.trait, self._fit, self._tails = trait, trait.fit, Tails(trait)
        weights = self._fit.projection.sqrt_weights**2
        centred = modifier.columns - (modifier.columns @ weights / weights.sum())[:, None]
        self._scale = float(centred[0].std())
        self.factors = np.vstack([np.ones(len(weights)), centred / self._scale]).astype(np.float32)

    @property
    def own_factor(self) -> float:
        """Among unrelated samples: what the fitted spread leaves of a difference in variance."""
        if self._fit.mu is not None:
            return 1.0
        weights = (self.factors[1:] ** 2).sum(axis=0) * self._fit.projection.sqrt_weights**2
        squares = self._fit.residuals**2
        return float(np.average(squares, weights=weights) / squares.mean())

    def test(self, scorer: Scorer, genotypes: Genotypes) -> np.ndarray:
        fit, samples, count = self._fit, *genotypes.shape
        counts = Coding.of(genotypes).columns(genotypes.calls(0, count), samples, np.arange(samples), 1)
        columns = counts * self.factors[:, None]
        weighted = columns * fit.projection.sqrt_weights.astype(np.float32)
        z, left = _standardised(weighted, scorer, 1 + fit.gamma)
        is_tested = (left[:, 0] > 0) & (left[:, 1:] > 0).any(axis=1)
        sigma = fit.sigma(scorer.rss)
        fewest = np.maximum(np.vecdot(counts[0], counts[0]) / 16, 1)[:, None].repeat(len(columns), axis=1)
        normal = self._tails.corrected(z / sigma, fewest, lambda some: columns[:, some])[0]
        error = (
            fit.unit
            * sigma
            / np.sqrt(np.where(is_tested & (len(columns) == 2), left[:, 1], np.nan))
            / self._scale
        )
        beta = z[:, 1] / sigma * error
        if fit.mu is not None:
            is_large = (np.abs(z[:, 0]) > _BENDS) | (np.abs(normal[:, 1]) > _OVERSHOOTS)
            for at in np.flatnonzero(is_large & is_tested):
                moved, effect = self._refitted(columns[:, at].astype(float))
                normal[at, 1:] += moved * (abs(z[at, 0]) > _BENDS) * (left[at, 1:] > 0)
                beta[at] += effect / self._scale
        rows = np.empty(count, _ROWS)
        rows["main"], rows["squares"] = normal[:, 0] ** 2, np.vecdot(normal[:, 1:], normal[:, 1:])
        rows["df"], rows["beta"] = np.count_nonzero(left[:, 1:], axis=1) * is_tested, beta
        # The error is the one that agrees with p.
        rows["se"] = np.divide(np.abs(beta), np.abs(normal[:, 1]), out=error, where=np.abs(normal[:, 1]) > 1)
        return rows

    @cached_property
    def _plain(self) -> Fit:
        return fit_trait(self.trait.sampled.trait, None)

    def _refitted(self, columns: np.ndarray) -> tuple[np.ndarray, float]:
        """For cases and events, a large effect bends the model, which one step from no effect does not
        follow.

        Gives how far a fit to the end, as if the samples were unrelated, moves each z and the effect.
        """
        trait: Trait = self.trait.sampled.trait
        with_main, scores = trait.with_columns(columns[:1]), []
        for fit, own in ((self._plain, columns), (fit_trait(with_main, None), columns[1:])):
            scorer = Scorer(LowRank.unrelated(fit.projection), fit.residuals, 0.0)
            scores.append(_standardised(own[:, None] * fit.projection.sqrt_weights, scorer, 1))
        ((first,), (variances,)), ((second,), _) = scores
        full = with_main.with_columns(columns[1:2])
        if len(columns) > 2 or not variances[1] or full.design.shape == with_main.design.shape:
            return second - first[1:], 0.0
        effects = fit_trait(full, None, is_penalised=True).effects
        assert effects is not None
        return second - first[1:], float(effects[-1] - first[1] / np.sqrt(variances[1]))

    def columns(self, rows: np.ndarray, factor: float) -> dict[str, np.ndarray]:
        """Measurements get F tests, whose noise is what the variant's columns leave."""
        df, main, squares = (
            np.where(rows["df"] > 0, rows["df"], np.nan),
            rows["main"],
            rows["squares"] / factor,
        )
        if self._fit.mu is not None:
            p, both, noise = chdtrc(df, squares), chdtrc(df + 1, squares + main), np.ones(len(df))
        else:
            samples = self._fit.projection.df
            left = np.maximum(samples - df - 1, 1)
            noise = np.maximum(samples - main - squares, 1e-7 * samples) / left
            p, both = (
                fdtrc(df, left, squares / df / noise),
                fdtrc(df + 1, left, (squares + main) / (df + 1) / noise),
            )
        return {
            "beta_interaction": rows["beta"],
            "se_interaction": rows["se"] * np.sqrt(noise * factor),
            "p_interaction": np.maximum(p, LEAST_P),
            "p_combined": np.maximum(both, LEAST_P),
        }


def _standardised(weighted: np.ndarray, scorer: Scorer, most_lost: float) -> tuple[np.ndarray, np.ndarray]:
    """From `weighted` [columns, variants, samples], each column's score and variance given the earlier ones.

    The kinship may divide a variance by up to `most_lost`.
    """
    precision, flat = scorer.precision, weighted.reshape(-1, weighted.shape[2])
    plain = _products(weighted, weighted)
    if isinstance(precision, Factored):
        white = precision.sides(flat)[0].reshape(weighted.shape)
        variances = _products(white, white)
    else:
        assert isinstance(precision, LowRank)
        basis, middle = precision.terms
        loads = (flat @ basis.astype(flat.dtype).T).astype(float).reshape(*weighted.shape[:2], -1)
        variances = precision.ratio * plain + _products(loads @ middle, loads)
    scores = (flat @ scorer.residuals.astype(flat.dtype)).reshape(weighted.shape[:2]).T
    floors = _COLLINEAR * np.diagonal(plain, axis1=1, axis2=2) / most_lost + 1e-20
    z, left = standardised(scores[:, :, None], variances, floors)
    return z[:, :, 0], left


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[variants, columns, columns]."""
    return np.moveaxis(np.vecdot(first[:, None], second), 2, 0).astype(float)
