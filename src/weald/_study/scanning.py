"""From fitted traits and genotypes to each trait's tables. A large scan goes block by block."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from weald._association.plan import TestPlan
from weald._association.scan import Shuffling
from weald._association.signals.finding import by_contig
from weald._association.testing import tested_traits
from weald._association.tests import TESTS
from weald._genotypes.cohort import Genotypes
from weald._runtime.resources import Resources
from weald._study.loci import Tables
from weald._study.null_batches import BYTES_A_SAMPLE, MOST_TOGETHER
from weald._study.saved.parts import BLOCK_FILE
from weald._study.saved.traits import FittedTrait
from weald._study.saved.unfinished import Unfinished
from weald._study.trait_runs import TraitRun

BLOCK_VARIANTS, BLOCK_CALLS = 1 << 19, 1 << 35
Traits = Sequence[tuple[TraitRun, FittedTrait]]


def blocks_of(genotypes: Genotypes) -> list[np.ndarray]:
    """Whole contigs, since signals are resolved by contig. Small ones share a block.

    The blocks are the same for any choice of samples.
    """
    most, blocks = min(BLOCK_VARIANTS, BLOCK_CALLS // genotypes._rows.samples), [list[np.ndarray]()]
    if genotypes.shape[1] <= most:
        return [np.arange(genotypes.shape[1])]
    size = 0
    for variants in sorted(by_contig(genotypes.variants).values(), key=np.min):
        if size and size + len(variants) > most:
            blocks, size = [*blocks, []], 0
        blocks[-1].append(variants)
        size += len(variants)
    return [np.sort(np.concatenate(block)) for block in blocks]


@dataclass(frozen=True)
class Scanning:
    testing: TestPlan
    shuffling: Shuffling
    unfinished: Unfinished
    resources: Resources

    def tables(self, traits: Traits, genotypes: Genotypes) -> Iterator[Tables]:
        """For each trait in turn. Their null models all have the samples of the `genotypes`."""
        blocks = blocks_of(genotypes)
        each = 3 * TESTS.itemsize * max(map(len, blocks)) * max(len(trait.null.traits) for _, trait in traits)
        step = max(self.resources.spare_memory() // (2 * each), 1)
        for some in (traits[start : start + step] for start in range(0, len(traits), step)):
            if len(blocks) == 1:
                yield from self._scanned(some, genotypes)
                continue
            pieces = [f"{len(blocks)}-{number}" for number in range(len(blocks))]
            with self.resources.progress("Testing") as report:
                for number, (piece, variants) in enumerate(zip(pieces, blocks, strict=True)):
                    left = [pair for pair in some if not self.unfinished.has(pair[0], piece)]
                    for (run, _), tables in zip(
                        left, self._scanned(left, genotypes[:, variants]), strict=True
                    ):
                        BLOCK_FILE.save(self.unfinished.path(run, piece), tables)
                    report(sum(map(len, blocks[: number + 1])), genotypes.shape[1])
            for run, _ in some:
                yield Tables.joined([BLOCK_FILE.load(self.unfinished.path(run, piece)) for piece in pieces])

    def _scanned(self, traits: Traits, genotypes: Genotypes) -> Iterator[Tables]:
        if not traits:
            return
        null = replace(traits[0][1].null, traits=[each for _, trait in traits for each in trait.null.traits])
        counts = [(len(trait.null.traits), mixed) for _, trait in traits if (mixed := trait.described.mixed)]
        found = tested_traits(null, counts, genotypes, self.shuffling, self.testing.coverage, self.resources)
        for (run, trait), tested in zip(traits, found, strict=True):
            with run.resources.timed("loci"):
                own = genotypes[trait.null.traits[0].sampled.rows]
                tables = Tables.of(own, tested, None, self.testing, run.genes, run.resources)
            yield tables


def in_batches(traits: Iterable[tuple[TraitRun, FittedTrait]], resources: Resources) -> Iterator[Traits]:
    """Saved traits that can share a scan, as many at a time as the memory allows."""
    waiting: dict[tuple[bytes, float], list[tuple[TraitRun, FittedTrait]]] = {}
    room, held = resources.spare_memory() // 2, 0
    for run, trait in traits:
        waiting.setdefault((trait.rows.tobytes(), trait.null.independent_tests), []).append((run, trait))
        held += BYTES_A_SAMPLE * len(trait.rows) * len(trait.null.traits)
        if held >= room or sum(map(len, waiting.values())) >= MOST_TOGETHER:
            yield from waiting.values()
            waiting, held = {}, 0
    yield from waiting.values()
