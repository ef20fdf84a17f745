"""Growing whole forests, with progress, from where the checkpoint left off."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from weald._errors import InputError
from weald._forest.batch import TreeBatch
from weald._forest.grow.driver import grow
from weald._forest.grow.sizing import TooLittleMemory, choose_sizes
from weald._forest.pruning import pruned
from weald._forest.spec import Features, ForestSpec, Placement
from weald._forest.trees import Forest
from weald._log import log
from weald._memory import advise_size, format_size
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import LATER_NEEDS, Resources, held_memory

_MOST_BATCHES = 16  # each holds a tally for every sample, until they are joined
_REFITS_KEPT = 4
_NODE_BYTES = 14


@dataclass(frozen=True)
class Grower:
    """Grows forests on one set of features. `by` is "trees" or "variants", or None to choose."""

    features: Features
    resources: Resources
    checkpoint: Checkpoint
    by: Any = None

    def placement(self, specs: Sequence[ForestSpec]) -> Placement:
        """Where to grow forests whose trees will all be kept. Refuses if the memory is too little."""
        engine, (limit, source) = self.resources.engine, self.resources.memory_limit()
        later = LATER_NEEDS + sum(map(_forest_bytes, specs))
        needed = own = held_memory() + later
        memory = None if engine.memory is not None else limit - own  # a cluster's workers know their own
        scratch = str(self.resources.scratch) if self.resources.scratch else None
        placement = Placement(engine, self.by, self.resources.partitions, memory, scratch)
        try:
            choose_sizes(self.features, specs[0], placement)
        except TooLittleMemory as error:
            if memory is None:
                raise InputError(engine._too_little(error.needed, later)) from None
            needed += error.needed
        if needed > limit:
            raise InputError(
                f"This run needs about {advise_size(needed)} of memory, and {source} {format_size(limit)}. "
                "Give it that much, or use fewer threads, trees or variants."
            )
        return placement

    def forests(self, specs: Sequence[ForestSpec]) -> list[TreeBatch]:
        """One finished forest for each of `specs`. They are grown in one job."""
        batches = [self._saved(f"forest {i}", spec) for i, spec in enumerate(specs)]
        kept = [sum(len(batch.forest) for batch in saved) for saved in batches]
        if any(kept):
            log.info("Kept %d of %d trees.", sum(kept), sum(spec.settings.trees for spec in specs))
        unfinished = [i for i, spec in enumerate(specs) if kept[i] < spec.settings.trees]
        remaining = [replace(specs[i], first_tree=kept[i]) for i in unfinished]
        with closing(self._batches(remaining, len(remaining), "Growing trees")) as finished:
            for index, batch in finished:
                own = batches[unfinished[index]]
                own.append(batch)
                if len(own) >= _MOST_BATCHES:
                    own[:] = [TreeBatch.join(own)]
                self.checkpoint.add(f"forest {unfinished[index]}", batch.arrays())
        return [TreeBatch.join(batches.pop(0)) for _ in specs]

    def pruned(self, specs: Sequence[ForestSpec], forests: Sequence[Forest], least: int) -> list[Forest]:
        """As a model keeps them, with at least so many samples in a leaf."""
        placement = Placement(self.resources.engine, memory=self.resources.spare_memory())
        return [pruned(self.features, *pair, placement, least) for pair in zip(specs, forests, strict=True)]

    def refits(
        self,
        count: int,
        refit: Callable[[int], Sequence[ForestSpec]],
        score: Callable[[Sequence[ForestSpec], Sequence[Forest]], float],
    ) -> np.ndarray:
        """The `score` of each refit's forests, which are dropped as soon as it is known.

        `refit` specifies a refit's forests, given its number. Each holds a trait, so few are kept at once.
        """
        scores = [float(saved["score"][0]) for saved in self.checkpoint.saved("refit")][:count]
        if scores:
            log.info("Kept %d of %d refits.", len(scores), count)
        refit = lru_cache(_REFITS_KEPT)(refit)
        specs = _RefitSpecs(refit, range(len(scores), count))
        pieces: list[Forest] = []
        forests: list[Forest] = []
        with closing(self._batches(specs, specs.each, "Refitting")) as finished:
            for index, batch in finished:
                pieces.append(batch.forest)
                if sum(map(len, pieces)) < specs[index].settings.trees:
                    continue
                forests, pieces = [*forests, Forest.join(pieces)], []
                if len(forests) == specs.each:
                    scores.append(score(refit(len(scores)), forests))
                    self.checkpoint.add("refit", {"score": np.array(scores[-1:])})
                    forests = []
        return np.array(scores)

    def _batches(
        self, specs: Sequence[ForestSpec], held: int, title: str
    ) -> Generator[tuple[int, TreeBatch]]:
        """`held` is how many of the forests will be in memory at once."""
        if specs:
            placement = self.placement(list(islice(specs, held)))
            with self.resources.progress(title) as report:
                on_round = None if self.checkpoint.folder is None else self.checkpoint.after_round
                yield from grow(self.features, specs, placement, report, on_round)

    def _saved(self, name: str, spec: ForestSpec) -> list[TreeBatch]:
        count = self.features.count * (2 if spec.copies else 1)
        try:
            return [
                TreeBatch.from_stored(each, count, spec.target.classes)
                for each in self.checkpoint.saved(name)
            ]
        except ValueError as error:
            raise InputError(
                f"{self.checkpoint.folder}: it is damaged: {error}. Leave out --resume to start afresh."
            ) from None


def _forest_bytes(spec: ForestSpec) -> int:
    """About what a finished forest takes, while its batches are joined."""
    samples, settings = len(spec.target.values), spec.settings
    nodes = samples * min(3.5 / settings.min_node_size, 0.4 if spec.target.classes else 1.3) + 1
    return int(settings.trees * min(nodes, 2 ** (min(settings.max_depth or 40, 40) + 1)) * 2 * _NODE_BYTES)


class _RefitSpecs(Sequence[ForestSpec]):
    """The forests of the refits with these `numbers`, one after another, made when they are asked for."""

    def __init__(self, refit: Callable[[int], Sequence[ForestSpec]], numbers: range) -> None:
        self._refit, self._numbers = refit, numbers
        self.each = len(refit(numbers[0])) if numbers else 0

    def __len__(self) -> int:
        return len(self._numbers) * self.each

    def __getitem__(self, index: Any) -> Any:
        number, output = divmod(index, self.each)
        return self._refit(self._numbers[number])[output]
