"""A cohort's trait as the null model takes it, and its tests as one table.

Of more than two classes, each is tested against the rest. Variants on a sex chromosome tell the sexes apart,
so they are tested in a model that has sex among its covariates.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from weald._association.scan import Scanned
from weald._association.signals.finding import Signals
from weald._association.signals.resolving import Signal
from weald._genotypes.chromosomes import sex_linked, sexes_of
from weald._inputs.cohort import Cohort
from weald._inputs.design import Design
from weald._inputs.notes import Notes
from weald._log import log
from weald._mixed.fitting import Heritability, Trait
from weald._mixed.null_model import Sampled, TraitNull
from weald._mixed.solvers import Iterative
from weald._stats.significance import joined_p, q_values

MOST_CLASSES = 30


def traits_of(cohort: Cohort, design: Design) -> list[Trait]:
    """One for each row of the task's responses."""
    if cohort.follow_up is not None:
        return [Trait(cohort.follow_up.events * 1.0, design.matrix, times=cohort.follow_up.times)]
    responses = cohort.task.responses(cohort.values)
    if not cohort.task.classes:
        return [Trait(responses[0], design.matrix, None, cohort.weights)]
    return [Trait(own, design.matrix, mu) for own, mu in zip(responses, design.fitted, strict=True)]


def with_sex(trait: Trait, cohort: Cohort, for_any_variants: bool = False) -> Trait | None:
    """None where no variant is on a sex chromosome, or sex adds nothing or is the trait itself."""
    assert cohort.genotypes is not None
    if not (for_any_variants or sex_linked(cohort.genotypes).any()):
        return None
    sexes = sexes_of(cohort.genotypes)
    if cohort.has_other_genotypes:
        sexes = np.where(sexes > 0, sexes, sexes_of(cohort.whole_genome))
    wider = trait.with_columns(1.0 * (sexes == np.array([[1], [2]])))
    columns = [own.design.shape[1] for own in (trait, wider, wider.with_columns([trait.values]))]
    return wider if columns[0] < columns[1] < columns[2] else None


def sampled_traits(
    cohort: Cohort, design: Design, rows: np.ndarray, notes: Notes, for_any_variants: bool = False
) -> list[Sampled]:
    """All that the cohort's tests need of the null model. Its samples are those `rows` of the model's.

    A model that is saved is `for_any_variants`, and not only for the cohort's own.
    """
    traits = traits_of(cohort, design)
    numbers = sorted(sorted(range(len(traits)), key=lambda at: -traits[at].values.sum())[:MOST_CLASSES])
    if len(numbers) < len(traits):
        notes.add_method(f"Only the {MOST_CLASSES} largest classes were tested.")
    terms = None if cohort.modifier is None else cohort.modifier.terms
    if (sexed := with_sex(traits[0], cohort, for_any_variants)) is None:
        return [Sampled(traits[at], rows, at, "all", terms) for at in numbers]
    notes.add_method("Sex was a further covariate in any tests on the sex chromosomes.")
    return [
        *(Sampled(traits[at], rows, at, "autosomes", terms) for at in numbers),
        *(Sampled(replace(traits[at], design=sexed.design), rows, at, "sex", terms) for at in numbers),
    ]


@dataclass(frozen=True)
class MixedFindings:
    """What the mixed model found beside its tests. Without kinship it has no heritability."""

    has_kinship: bool
    heritability: Heritability | None

    @classmethod
    def of(cls, nulls: Sequence[TraitNull], has_kinship: bool, notes: Notes) -> "MixedFindings":
        """Also tells the `notes` what the trait's models needed."""
        plain = [null for null in nulls if null.sampled.serves(False)]
        heritability = plain[0].fit.heritability if len(plain) == 1 else None
        if heritability is not None:
            scale = ", on the observed scale" * (plain[0].fit.mu is not None)
            log.info("Heritability: %.3f (standard error %.3f)%s.", *astuple(heritability), scale)
        if (spread := plain[0].sampled.trait.spread) is not None:
            low, high = np.quantile(spread, [0.02, 0.98])
            notes.add_method(
                f"The trait's spread differs between groups of samples, by a factor of {high / low:.1f}, so "
                "each sample was weighted by its own."
            )
        if any(null.heterozygosity is not None for null in nulls):
            notes.add_method(
                "The trait follows genome-wide heterozygosity, which was a covariate in the tests of "
                "dominance."
            )
        if any(isinstance(null.solver, Iterative) for null in nulls):
            notes.methods.append(
                "The covariance was solved by conjugate gradients, and the variance of a score was "
                "calibrated on variants of the kinship."
            )
        return cls(has_kinship, heritability)


@dataclass(frozen=True)
class Tested:
    """`columns` are those of `assoc.tsv`, from `alt_freq` to `pip`.

    `distinct` are the tests that `p` joins. `null_p` has each null trait's least p among the variants with
    one such test, and those with two.
    """

    columns: dict[str, np.ndarray]
    distinct: list[np.ndarray]
    null_p: np.ndarray
    signals: Sequence[Signal]
    mixed: MixedFindings

    @classmethod
    def of(
        cls, nulls: Sequence[TraitNull], scanned: Sequence[Scanned], signals: Signals, mixed: MixedFindings
    ) -> "Tested":
        plain = [null for null in nulls if null.sampled.serves(False)]
        by_class = [own.rows for own in scanned[: len(plain)]]
        for rows, sexed in zip(by_class, scanned[len(plain) :], strict=False):
            np.copyto(rows, sexed.rows, where=rows["n"] == 0)
        columns = {name: by_class[0][name].copy() for name in ("alt_freq", "n", "beta", "se")}
        if len(by_class) > 1:
            columns["beta"] = columns["se"] = np.full(len(by_class[0]), np.nan)
        columns |= {
            name: joined_p(*(own[name] for own in by_class)) for name in ("p_additive", "p_genotypic")
        }
        # With only two genotypes, as among inbred lines, the two are one test.
        has_two = np.any([own["df"] > 1 for own in by_class], axis=0)
        distinct = [columns["p_additive"], np.where(has_two, columns["p_genotypic"], np.nan)]
        null_p = len(plain) * np.min([own.null_p for own in scanned], axis=0)
        columns |= _joined(distinct) | {"pip": signals.pips}
        return cls(columns, distinct, null_p * [[1], [2]], signals.signals, mixed)

    def with_forest(self, p: np.ndarray, null_p: np.ndarray | None) -> "Tested":
        """With the forest's test as a further one, and the least p of each of its refits, if it has any."""
        columns = {name: x for name, x in self.columns.items() if name not in ("p", "q", "pip")} | {
            "p_forest": p
        }
        distinct = [*self.distinct, p]
        joined = self.null_p if null_p is None else np.vstack([self.null_p * [[2], [1.5]], null_p])
        columns |= _joined(distinct) | {"pip": self.columns["pip"]}
        return replace(self, columns=columns, distinct=distinct, null_p=joined)


def _joined(tests: list[np.ndarray]) -> dict[str, np.ndarray]:
    p = joined_p(*tests)
    return {"p": p, "q": q_values(p)}
