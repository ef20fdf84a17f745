"""One region's signals: single effects that are significant given the others, each with its credible set."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from weald._association.signals.model import RegionModel
from weald._association.signals.regions import Contig
from weald._stats import susie
from weald._stats.significance import LEAST_P
from weald._stats.stepwise import conditional, explained_by

LEAST_PURITY = 0.5
_MOST_IN_A_SET, _LIKELY = 1000, 0.1
_TWO_TAGS = 0.5  # the r² from which two effects in one direction are as well one cause that was not typed
_FOR_DOMINANCE = 0.15  # of the level
_SECOND_CAUSE = 0.06  # over 10 plus the distance in variants, which sums to about a third
_FEWEST = 3  # samples of each genotype, for dominance
_DEPENDENT = 1e-3


@dataclass(frozen=True)
class Signal:
    """Variants are numbered as in the genotypes. `members` are the credible set, the `lead` first.

    Each has its `pip` and its `r2` with the lead. The effects are in the trait's units, given the other
    signals. `fitted` is what the signal adds to each sample.
    """

    members: np.ndarray
    pip: np.ndarray
    r2: np.ndarray
    purity: float
    is_resolved: bool
    beta_joint: float
    se_joint: float
    p_joint: float
    dominance: float
    fitted: np.ndarray
    variance_explained: float = np.nan

    @property
    def lead(self) -> int:
        return int(self.members[0])

    @property
    def order(self) -> tuple[float, float]:
        """Where p is too small to hold, the effect in standard errors decides."""
        return self.p_joint, -abs(self.beta_joint) / max(self.se_joint, 1e-300)


def resolve(model: RegionModel, contig: Contig, coverage: float) -> tuple[list[Signal], np.ndarray]:
    """The signals, and each of the region's variants' probability of being a cause."""
    members = model.region.members
    columns = _standard_columns(contig, model, members, model.region.is_marked)[0]
    counts = columns[0]
    effects = _without_second_tags(_single_effects(model, columns, contig), counts)
    if not effects:
        return [], np.zeros(len(members))
    leads = np.array([susie.credible_set(effect.alpha, coverage)[0] for effect in effects])
    joint = _Joint(model, contig, members[leads], [effect.dominance > 0.5 for effect in effects])
    pips = 1 - np.prod(
        [np.ones(len(members)), *(1 - effects[at].inside * effects[at].alpha for at in joint.kept)], axis=0
    )
    signals = []
    for at in joint.kept:
        inside = effects[at].inside
        own = susie.credible_set(effects[at].alpha, coverage / inside if inside > coverage else coverage)
        linkage = np.abs(_correlations(counts[own[:_MOST_IN_A_SET]], counts[own[:_MOST_IN_A_SET]]))
        purity, r2 = float(linkage.min()), _correlations(counts[own[:1]], counts)[0, own] ** 2
        is_resolved = inside > coverage and purity >= LEAST_PURITY and len(own) <= _MOST_IN_A_SET
        if not is_resolved:  # its span is that of its likely places
            is_near = (r2 >= LEAST_PURITY**2) | (effects[at].alpha[own] >= _LIKELY)
            own, r2 = own[is_near], r2[is_near]
        signals.append(
            Signal(contig.variants[members[own]], pips[own], r2, purity, is_resolved, *joint.of(at))
        )
    return signals, pips


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of columns of variance 1."""
    return (first @ second.T).astype(float).clip(-first.shape[1], first.shape[1]) / first.shape[1]


def _standard_columns(
    contig: Contig, model: RegionModel, members: np.ndarray, is_marked: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """ALT counts and what they leave of a mark for heterozygotes, each of variance 1 or else 0.

    Also what they were divided by, and the marks' slopes on the counts.
    """
    columns, slopes = contig.calls.columns(members, 1), np.zeros(len(members))
    if len(marked := np.flatnonzero(is_marked)):
        (counts,), columns = columns, np.zeros((2, *columns.shape[1:]), np.float32)
        columns[0] = counts
        for at, marks in zip(marked, contig.calls.columns(members[marked])[1:].swapaxes(0, 1), strict=True):
            mark = marks.sum(axis=0)
            slopes[at] = mark @ counts[at] / (counts[at] @ counts[at])
            mark -= np.float32(slopes[at]) * counts[at]
            # One homozygote among many heterozygotes leaves about 4.
            if contig.rows["df"][members[at]] > 1 and mark @ mark > 3 * _FEWEST:
                columns[1, at] = mark
    spreads = np.sqrt(np.vecdot(columns, columns) / columns.shape[2])
    np.divide(columns, spreads[:, :, None], out=columns, where=spreads[:, :, None] > 0)
    return columns, spreads, slopes


def _single_effects(model: RegionModel, columns: np.ndarray, contig: Contig) -> list[susie.SingleEffect]:
    """The better of two fits: one from nothing, and one from the cofactors."""
    cofactors, count = model.trait.cofactors, columns.shape[1]
    scores, gram, rss = model.statistics(columns.reshape(-1, columns.shape[2]))
    df = cofactors.fit.projection.df
    unit = np.sqrt(rss / df * (1 + cofactors.fit.gamma))
    region = susie.Region(
        scores.reshape(-1, count) / unit, gram, rss / unit**2, df, max(contig.genome_size - count, 0)
    )
    own = model.region.cofactors[~cofactors.is_mark[model.region.cofactors]]
    starts = [np.zeros((0, len(scores)))]
    if len(own) > 1:
        slopes = cofactors.columns[own] @ columns[0].T / columns.shape[2]
        proxies, rows = np.abs(slopes).argmax(axis=1), np.arange(len(own))
        starts.append(np.zeros((len(own), len(scores))))
        starts[1][rows, proxies] = cofactors.effects[own] * slopes[rows, proxies] / unit
    effects = max(
        (region.single_effects(list(start), model.region.seeds) for start in starts),
        key=lambda found: found[1],
    )[0]
    members = model.region.members
    steps = np.abs(members - members[:, None]) if contig.is_mapped else 300 * (1 - np.eye(count))
    nearness = np.where(steps > 0, _SECOND_CAUSE / (steps + 10), 0)
    return [region.with_second_causes(effects, at, nearness) for at in range(len(effects))]


def _without_second_tags(effects: list[susie.SingleEffect], counts: np.ndarray) -> list[susie.SingleEffect]:
    """Two closely linked effects in one direction become one, which is at either's variants."""
    kept: list[susie.SingleEffect] = []
    effects = sorted(effects, key=lambda own: -np.abs(own.means).sum())
    leads = np.unique([effect.alpha.argmax() for effect in effects]).astype(int)
    with_lead = dict(zip(leads.tolist(), _correlations(counts[leads], counts), strict=True))

    def linkage(effect: susie.SingleEffect) -> np.ndarray:
        if (lead := int(effect.alpha.argmax())) not in with_lead:
            with_lead[lead] = _correlations(counts[[lead]], counts)[0]
        return with_lead[lead]

    for effect in effects:
        for at, other in enumerate(kept):
            r = linkage(effect)[other.alpha.argmax()]
            sizes = np.array([own.means[: len(counts)] @ linkage(own) for own in (effect, other)])
            if r**2 >= 0.999 or (r**2 >= _TWO_TAGS and r * sizes.prod() > 0):
                share = abs(sizes[0]) / max(np.abs(sizes).sum(), 1e-300)
                alpha = share * effect.alpha + (1 - share) * other.alpha
                dominance, inside = max(other.dominance, effect.dominance), max(other.inside, effect.inside)
                kept[at] = replace(
                    other, alpha=alpha, means=other.means + effect.means, dominance=dominance, inside=inside
                )
                break
        else:
            kept.append(effect)
    return kept


class _Joint:
    """The leads in one model. The least significant is dropped, until all that are `kept` are significant."""

    def __init__(
        self, model: RegionModel, contig: Contig, leads: np.ndarray, is_dominant: list[bool]
    ) -> None:
        self._columns, self._spreads, self._slopes = _standard_columns(
            contig, model, leads, np.full(len(leads), True)
        )
        self._columns, count = self._columns.reshape(-1, self._columns.shape[2]), len(leads)
        self._scores, self._gram, self._rss = model.statistics(self._columns)
        self._fit, self._rows, self._is_linear = (
            model.trait.cofactors.fit,
            contig.rows[leads],
            model.trait.fit.mu is None,
        )
        self._used = [
            [at, count + at][: 1 + (is_dominant[at] and self._spreads[1, at] > 0)] for at in range(count)
        ]
        self.kept = list(range(count))
        while self.kept:
            levels = [_FOR_DOMINANCE if len(self._used[at]) > 1 else 1 - _FOR_DOMINANCE for at in self.kept]
            ratios = np.array([self._p(at) for at in self.kept]) / levels
            if ratios.max() <= contig.level:
                break
            del self.kept[int(ratios.argmax())]

    def _given_others(self, at: int) -> tuple[np.ndarray, np.ndarray, float, int]:
        others = np.array([column for other in self.kept if other != at for column in self._used[other]], int)
        scores, gram, explained = conditional(self._scores, self._gram, others)
        return scores, gram, self._rss - explained, self._fit.projection.df - len(others)

    def _p(self, at: int) -> float:
        (scores, gram, rss, df), own = self._given_others(at), self._used[at]
        explained, rank = explained_by(
            scores[own], gram[np.ix_(own, own)], _DEPENDENT * self._gram.diagonal()[own]
        )
        explained *= float(self._rows["trust"][at])
        if not rank or df <= rank:
            return 1.0
        return max(
            float(
                fdtrc(
                    rank, df - rank, explained / rank / max(rss - explained, 1e-7 * self._rss) * (df - rank)
                )
            ),
            LEAST_P,
        )

    def of(self, at: int) -> tuple[float, float, float, float, np.ndarray]:
        """The last fields of a `Signal`."""
        (scores, gram, rss, df), own, mark = self._given_others(at), self._used[at], len(self._used) + at
        unit = self._fit.unit * self._to_log_scale(at)
        inverse = np.linalg.pinv(gram[np.ix_(own, own)])
        effects = inverse @ scores[own]
        sigma2 = max(rss - effects @ scores[own], 0) / max(df - len(own), 1) / self._rows["trust"][at]
        # With dominance in the model, the effect is half the difference between the homozygotes.
        contrast = np.array([1, -self._slopes[at]])[: len(own)] / self._spreads[: len(own), at]
        dominance = np.nan
        if self._spreads[1, at] > 0:
            both = np.linalg.lstsq(gram[np.ix_([at, mark], [at, mark])], scores[[at, mark]], rcond=1e-6)[0]
            dominance = unit * both[1] / self._spreads[1, at]
        error = np.sqrt(sigma2 * contrast @ inverse @ contrast)
        return (
            unit * contrast @ effects,
            unit * error,
            self._p(at),
            dominance,
            unit * effects @ self._columns[own],
        )

    def _to_log_scale(self, at: int) -> float:
        """Fine-mapping takes cases and events as a measurement.

        The lead's own test shows how the scales differ.
        """
        beta, se = self._rows["beta"][at], self._rows["se"][at]
        linear = self._fit.unit * self._scores[at] / self._gram[at, at] / self._spreads[0, at]
        return (
            1.0
            if self._is_linear or abs(beta) < 3 * se or beta * linear <= 0
            else float(np.clip(beta / linear, 0.05, 20))
        )
