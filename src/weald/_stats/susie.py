"""A region's effect as a sum of single effects (SuSiE: Wang and others 2020), from X'Py and X'PX alone.

A single effect is at exactly one variant. It is additive or, where the variants have a second column for
their heterozygotes, it may have a mean for each genotype.
"""

from dataclasses import dataclass, replace

import numpy as np

_EFFECTS, _MOST_EFFECTS, _MOST_ROUNDS, _SETTLED = 10, 30, 100, 1e-3
_SHARES = np.geomspace(1e-5, 1, 16)  # of the trait's variance: the prior variances that are tried
_MOST_FIRST, _SECOND = 300, 0.4  # the variance of a second cause, over that of the first
_DOMINANCE = 0.1  # the prior probability that an effect has any


@dataclass(frozen=True)
class SingleEffect:
    """`alpha` is each variant's probability of being it, and `means` are its posterior effects on the
    columns.

    `dominance` is the probability that it is not additive, and `inside` that it is in the region at all.
    """

    alpha: np.ndarray
    means: np.ndarray
    dominance: float
    inside: float
    prior: float


@dataclass(frozen=True)
class Region:
    """`scores` [columns, variants] and their `gram` are for columns of variance 1, and a trait of variance 1.

    A variant's two columns are uncorrelated. The trait has an `rss` on `df` degrees of freedom. An effect
    could as well be at any of so many `others`, which show nothing.
    """

    scores: np.ndarray
    gram: np.ndarray
    rss: float
    df: int
    others: float

    def single_effects(self, start: list[np.ndarray], expected: int = 1) -> tuple[list[SingleEffect], float]:
        """By iterative Bayesian stepwise selection, from some effects on the columns.

        There is room for twice the `expected` number. Also the evidence bound.
        """
        scores, count = self.scores.ravel(), self.scores.shape[1]
        most = min(max(_EFFECTS, 2 * expected), _MOST_EFFECTS)
        means = np.zeros((most, len(scores)))
        means[: len(start)] = np.reshape(start, (-1, len(scores)))[:most]
        fitted, alphas = means @ self.gram, np.zeros((most, count))
        effects: dict[int, tuple[SingleEffect, float, float]] = {}
        sigma2 = self._unexplained(means, fitted, 0) / self.df
        for _ in range(_MOST_ROUNDS):
            before = alphas.copy()
            for at in range(most):
                left = scores - fitted.sum(axis=0) + fitted[at]
                if (found := self._single_effect(left, sigma2)) is None:
                    effects.pop(at, None)
                    means[at] = fitted[at] = alphas[at] = 0
                    if not means[at:].any():
                        break
                    continue
                effects[at], alphas[at], means[at] = found, found[0].alpha, found[0].means
                fitted[at] = self.gram @ means[at]
            spread = sum(squares for _, squares, _ in effects.values()) - np.vdot(means, fitted)
            sigma2 = self._unexplained(means, fitted, spread) / self.df
            if np.abs(alphas - before).max() < _SETTLED:
                break
        bound = -self.df / 2 * np.log(sigma2) - sum(divergence for _, _, divergence in effects.values())
        return [effect for effect, _, _ in effects.values()], float(bound)

    def with_second_causes(self, effects: list[SingleEffect], at: int, nearness: np.ndarray) -> SingleEffect:
        """One of the `effects`, allowing that a second cause beside it was too weak to become an effect.

        The variant that best tags two causes together is often neither. `nearness` [variants, variants] is
        the prior probability of a second cause at each variant, given a first.
        """
        effect, count = effects[at], self.scores.shape[1]
        if effect.dominance > 0.5:
            return effect
        means = np.array([each.means for each in effects])
        fitted = means @ self.gram
        sigma2 = self._unexplained(means, fitted, 0) / self.df
        scores = (self.scores.ravel() - fitted.sum(axis=0) + fitted[at])[:count]
        variances = self.gram.diagonal()[:count]
        first = variances + sigma2 / effect.prior
        logs = (scores**2 / first / sigma2 - np.log(first)) / 2
        rows = np.argsort(-logs, kind="stable")[:_MOST_FIRST]
        slopes = self.gram[rows, :count] / first[rows, None]
        rest = np.maximum(variances - slopes * self.gram[rows, :count], 0)
        second, left = rest + sigma2 / (_SECOND * effect.prior), scores - slopes * scores[rows, None]
        gains = (left**2 / second / sigma2 - np.log(second * _SECOND * effect.prior / sigma2)) / 2
        gains[logs > logs[rows, None] + 1e-6] = -np.inf  # of two causes, the effect stands for the stronger
        top = np.maximum(gains.max(axis=1), 0)
        logs[rows] += top + np.log(np.exp(-top) + np.vecdot(np.exp(gains - top[:, None]), nearness[rows]))
        alpha = np.exp(logs - logs.max())
        return replace(effect, alpha=alpha / alpha.sum())

    def _unexplained(self, means: np.ndarray, fitted: np.ndarray, spread: float) -> float:
        total = means.sum(axis=0)
        left = self.rss - total @ (2 * self.scores.ravel() - fitted.sum(axis=0)) + spread
        return max(float(left), 1e-6 * self.rss)

    def _single_effect(self, scores: np.ndarray, sigma2: float) -> tuple[SingleEffect, float, float] | None:
        """The effect, the expected sum of squares that it fits, and its divergence from the prior.

        None where no effect is likelier.
        """
        count = self.scores.shape[1]
        scores, variances = scores.reshape(-1, count), self.gram.diagonal().reshape(-1, count)
        shrunk = 1 / (variances + sigma2 / _SHARES[:, None, None])  # [priors, columns, variants]
        logs = (scores**2 * shrunk / sigma2 - np.log1p(_SHARES[:, None, None] * variances / sigma2)) / 2
        by_model = logs[:, :1]
        if len(scores) > 1:  # the marks are first made independent of the counts, as P sees them
            slopes = self.gram.diagonal(count) / np.maximum(variances[0], 1e-30)
            rest = np.maximum(variances[1] - slopes**2 * variances[0], 0)
            scores, variances = (
                np.array([scores[0], scores[1] - slopes * scores[0]]),
                np.array([variances[0], rest]),
            )
            shrunk[:, 1] = 1 / (rest + sigma2 / _SHARES[:, None])
            marks = (scores[1] ** 2 * shrunk[:, 1] / sigma2 - np.log1p(_SHARES[:, None] * rest / sigma2)) / 2
            by_model = np.stack(
                [logs[:, 0] + np.log1p(-_DOMINANCE), logs[:, 0] + marks + np.log(_DOMINANCE)], 1
            )
        top = by_model.max(axis=(1, 2))
        totals = top + np.log(np.exp(by_model - top[:, None, None]).sum(axis=(1, 2)))
        best = int(totals.argmax())
        if totals[best] <= np.log(count + self.others):
            return None
        weights = np.exp(by_model[best] - totals[best])
        chances = np.array([weights.sum(axis=0), weights[-1]])[: len(scores)]  # that each column is in use
        means = chances * shrunk[best] * scores
        squares = float(np.sum(chances * variances * shrunk[best] * (shrunk[best] * scores**2 + sigma2)))
        divergence = (
            (np.vdot(means, scores) - squares / 2) / sigma2 - totals[best] + np.log(count + self.others)
        )
        if len(scores) > 1:
            means[0] -= slopes * means[1]
        inside = 1 / (1 + self.others * np.exp(-totals[best]))
        effect = SingleEffect(
            chances[0], means.ravel(), float(weights[1:].sum()), float(inside), float(_SHARES[best])
        )
        return effect, squares, float(divergence)


def credible_set(alpha: np.ndarray, coverage: float) -> np.ndarray:
    """The fewest variants that hold so much of the probability, likeliest first. Equals stay together."""
    order = np.argsort(-np.round(alpha / alpha.max(), 5), kind="stable")
    last = order[min(int(np.searchsorted(alpha[order].cumsum(), coverage)), len(order) - 1)]
    return order[alpha[order] >= alpha[last] * (1 - 1e-3)]
