"""From a variant's scores to its effect and p-values."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from weald._association.scores import Scores, standardised
from weald._association.tails import Columns, Tails
from weald._mixed.null_model import TraitNull
from weald._stats.significance import LEAST_P

FEWEST_EXPECTED = 3  # cases, or controls if they are rarer, that each genotype should hold by chance
TESTS = np.dtype(
    [(name, float) for name in ("alt_freq", "beta", "se", "p_additive", "p_genotypic")]
    + [("n", "i4"), ("df", "i1"), ("squares", "f4"), ("trust", "f4"), ("given", "f4", 2)]
)
"""A variant's row. It has NaN where it cannot be tested, and `df` is that of the genotypic test.

The last three serve fine-mapping: the weighted sum of `squares` of its centred counts; the share of its
chi-squared that its tails, and its carriers' kinship, let one `trust`; and, in proportion, its additive and
dominance chi-squared `given` the cofactors and the whole kinship.
"""


class Tester:
    """One trait's tests. Measurements get F tests, and cases and events get score tests."""

    def __init__(self, trait: TraitNull) -> None:
        self._fit, self.tails, self._fewest = trait.fit, Tails(trait), 1.0
        if trait.fit.mu is not None:
            share = trait.sampled.trait.values.mean()
            self._fewest = FEWEST_EXPECTED / (
                share if trait.sampled.trait.mu is None else min(share, 1 - share)
            )

    def test(self, found: Scores, rss: float, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """The variants' rows, and each null trait's least p among those with one test and those with two."""
        genotypes = np.count_nonzero(found.sizes, axis=1)
        is_testable = ((found.sizes == 0) | (found.sizes >= self._fewest)).all(axis=1) | (genotypes < 3)
        floors = found.floors.copy()
        floors[~is_testable | (genotypes < 3), 1:] = np.inf
        both, left = standardised(np.stack([found.scores, found.given], axis=2), found.variances, floors)
        z, root = both[:, :, 0], np.sqrt(np.where(left[:, 0] > 0, left[:, 0], np.nan))
        df = np.where(is_testable & (root > 0), np.count_nonzero(left, axis=1), np.nan)
        fewest, sigma = _fewest(found), self._fit.sigma(rss)
        normal, factors = self.tails.corrected(z / sigma, fewest, columns)
        rows = np.empty(len(z), TESTS)
        rows["p_additive"], error = self.p(normal[:, 0] ** 2, np.where(root > 0, 1, np.nan))
        rows["p_genotypic"] = rows["p_additive"] + 0 * df
        if len(more := np.flatnonzero(df > 1)):
            squares = np.vecdot(normal[more], normal[more])
            if found.inbreeding is not None:
                squares = self._given_inbreeding(found, floors, more, normal[more], z[more] / sigma, rss)
            rows["p_genotypic"][more] = self.p(squares, df[more])[0]
        size = z[:, 0] * factors
        if found.refitted is not None:  # what follows the cofactors takes their size, and not the factor
            own, refitted = (found.refitted[:, at] / root for at in range(2))
            size = (z[:, 0] - own) * factors + refitted
        rows["beta"] = size / root * self._fit.unit
        # The error is the one that agrees with p.
        factor = np.divide(size, normal[:, 0] * sigma, out=np.ones(len(z)), where=np.abs(normal[:, 0]) > 1)
        rows["se"] = np.abs(factor) * error * sigma / root * self._fit.unit
        rows["n"], rows["alt_freq"], rows["df"] = (
            found.sizes.sum(axis=1),
            found.mean / z.shape[1],
            np.nan_to_num(df),
        )
        rows["squares"], rows["given"] = found.squares, np.add.reduceat(both[:, :, 1] ** 2, [0, 1], axis=1)
        rows["given"][:, 0] *= np.maximum(found.widened, 1)  # which `trust` takes off again
        rows["trust"] = np.minimum(
            (np.vecdot(normal, normal) + 1e-9) / (np.vecdot(z, z) / sigma**2 + 1e-9), 1
        ) / np.maximum(found.widened, 1)
        return rows, _least_p(*standardised(found.null_scores, found.null_variances, floors))

    def p(self, squares: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For chi-squared values.

        Also what the residual deviation is multiplied by, once their effect is out.
        """
        if self._fit.mu is not None:
            return np.maximum(chdtrc(df, squares), LEAST_P), np.ones(len(squares))
        samples = self._fit.projection.df
        left = np.maximum(samples - df, 1)
        variance = np.maximum(samples - squares, 1e-7 * samples) / left
        return np.maximum(fdtrc(df, left, squares / df / variance), LEAST_P), np.sqrt(variance)

    def _given_inbreeding(
        self,
        found: Scores,
        floors: np.ndarray,
        rows: np.ndarray,
        normal: np.ndarray,
        z: np.ndarray,
        rss: float,
    ) -> np.ndarray:
        """Chi-squared with genome-wide heterozygosity as a covariate.

        Heterozygosity confounds the genotypic test as ancestry does the additive one.
        """
        assert found.inbreeding is not None
        score, shared = found.inbreeding[0], found.inbreeding[1][rows]
        variances = found.variances[rows] - shared[:, :, None] * shared[:, None]
        given = standardised((found.scores[rows] - score * shared)[:, :, None], variances, floors[rows])[0][
            :, :, 0
        ]
        trusted = (
            np.divide(normal, z, out=np.ones(z.shape), where=z != 0) * given / self._fit.sigma(rss - score**2)
        )
        return np.vecdot(trusted, trusted)


def _fewest(found: Scores) -> np.ndarray:
    """How few samples each column may rest on. Covariates that explain much of a variant leave fewer."""
    sizes = found.sizes
    carriers, rarest = sizes.sum(axis=1) - sizes.max(axis=1), np.where(sizes, sizes, sizes.max()).min(axis=1)
    kept = np.clip(found.null_variances[:, 0, 0] / np.maximum(found.squares, 1e-30), 0, 1)
    fewest = np.column_stack([carriers * kept**2, *[rarest * kept] * (found.scores.shape[1] - 1)])
    return np.maximum(fewest, 1)


def _least_p(z: np.ndarray, left: np.ndarray) -> np.ndarray:
    least, squares, df = np.ones((2, z.shape[2])), z**2, np.count_nonzero(left, axis=1)
    for tests, chosen in enumerate((df < 2, df > 1)):
        least[tests] = chdtrc(1, squares[chosen, 0].max(axis=0, initial=0))
    for count in range(2, z.shape[1] + 1):
        least[1] = np.minimum(
            least[1], chdtrc(count, squares[df == count].sum(axis=1).max(axis=0, initial=0))
        )
    return least
