"""From a null model and some genotypes to each trait's tests and signals."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from weald._association.scan import Shuffling, scan
from weald._association.signals.finding import SignalFinder, Signals
from weald._association.traits import MixedFindings, Tested
from weald._genotypes.cohort import Genotypes
from weald._mixed.null_model import NullModel
from weald._runtime.resources import Resources


def tested_traits(
    null: NullModel,
    traits: Sequence[tuple[int, MixedFindings]],
    genotypes: Genotypes,
    shuffling: Shuffling,
    coverage: float,
    resources: Resources,
) -> Iterator[Tested]:
    """Each of the `traits` has so many of the null's models, in order. One scan serves them all."""
    with resources.timed("test"):
        scanned = scan(null, genotypes, shuffling, resources)
    finder, edges = (
        SignalFinder(null, genotypes, coverage),
        accumulate((count for count, _ in traits), initial=0),
    )
    for (start, stop), (_, mixed) in zip(pairwise(edges), traits, strict=True):
        nulls, own, scanned = null.traits[start:stop], scanned[: stop - start], scanned[stop - start :]
        classes = sum(each.sampled.serves(False) for each in nulls)
        with resources.timed("signals"):
            found = [finder.find(a, b.rows, classes, resources) for a, b in zip(nulls, own, strict=True)]
            signals = Signals.joined(found, genotypes, classes > 1)
        yield Tested.of(nulls, own, signals, mixed)
