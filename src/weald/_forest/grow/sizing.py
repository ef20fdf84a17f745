"""How to partition a forest and size its batches to fit the memory. None of it changes a tree."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from weald._errors import InputError
from weald._forest.grow.blocks import Blocks
from weald._forest.spec import Features, ForestSpec, Placement
from weald._forest.split.offsets import offset_type
from weald._kernels.planes import READ_BYTES, block_bytes
from weald._memory import available, format_size

_BATCH_MEMBERS = 25_000_000  # beyond this, reading a block from memory is a small part of searching it
_COLUMN_BATCH_MEMBERS = 1_000_000
_FEW_TREES, _AMPLE_TREES, _MOST_TREES = 100, 400, 1_000  # in a batch
_ROUND_WORK = 4 * 10**12  # trees times samples times mtry: about ten minutes of one core
_MOST_JOBS, _FEWEST_JOBS, _JOB_BYTES = 2**25, 2**19, 4
_PIECE_BYTES = 2**24  # of byte codes, read at a time
_SPARE_BLOCKS_BYTES = 2**28
ROUND_SECONDS = 15.0  # the next round may be of a forest that is twice as slow
_ROUND_BATCHES = 4
_FEWEST, _FEWEST_PACKED = 4, 24
_FEWEST_STREAMED = 300  # reading the blocks from disk for each level costs about as much as this many trees


class TooLittleMemory(InputError):
    """`needed` is the least that growing could do with."""

    def __init__(self, needed: int, allowed: int) -> None:
        super().__init__(
            f"Growing this forest needs at least {format_size(needed)} of memory beyond what is in use, and "
            f"{format_size(max(allowed, 1))} is left. Raise --memory, or lower --threads."
        )
        self.needed = needed


@dataclass(frozen=True)
class Sizes:
    """A mapper keeps `resident` bytes of its features, and streams the rest `streamed` bytes at a time.

    With `same_assignment`, mappers in one process stay on one block assignment, and so share its blocks.
    """

    by: Literal["trees", "variants"]
    partitions: int
    trees: int
    jobs: int
    resident: int
    streamed: int
    same_assignment: bool


def offsets_per_sample(spec: ForestSpec) -> float:
    """A generous guess. A level that needs more is searched in several passes."""
    return 1.5 if spec.target.classes else 2


def _tree_work(features: Features, spec: ForestSpec) -> int:
    return len(spec.target.values) * spec.settings.mtry * (features.layers if features.packed else 1)


def _tree_bytes(features: Features, spec: ForestSpec) -> int:
    """About the most that one growing tree takes."""
    samples, settings = len(spec.target.values), spec.settings
    per_sample = 4.5 if spec.target.classes else 8.5
    if features.packed:
        per_sample += 2 * offsets_per_sample(spec) * np.dtype(offset_type(samples, samples)).itemsize
    nodes = min(samples / max(settings.min_node_size / 3, 1), 2 ** min(settings.max_depth or 40, 40))
    return int(samples * per_sample + nodes * (80 + 4 * spec.target.classes))


@dataclass(frozen=True)
class _Needs:
    """Bytes: of all the variants, of the least and the most that is streamed, of a mapper, and of a tree."""

    whole: int
    unit: int
    stripe: int
    fixed: int
    tree: int
    batch: int
    """As many trees as are worth growing together."""

    @classmethod
    def of(cls, features: Features, spec: ForestSpec, blocks: Blocks) -> Self:
        samples = len(spec.target.values)
        whole = len(blocks) * block_bytes(samples) + (features.variants - features.packed) * samples
        if blocks:
            unit, reading, batch = block_bytes(samples), 3 * READ_BYTES, max(128, _BATCH_MEMBERS // samples)
            stripe = int(np.diff(blocks.stripes).max()) * unit
        else:
            unit = stripe = min(whole, _PIECE_BYTES)
            reading, batch = unit, _COLUMN_BATCH_MEMBERS // samples
        tallies = 3 * 8 * samples * (spec.target.classes or 2) * 4  # of out-of-bag votes
        batch = max(1, min(batch, _MOST_TREES, spec.settings.trees))
        return cls(whole, unit, stripe, unit + reading + tallies, _tree_bytes(features, spec), batch)

    @property
    def least(self) -> int:
        """For a mapper to grow one tree at a time, and stream everything."""
        return self.fixed + self.tree + self.unit + _FEWEST_JOBS * _JOB_BYTES

    @property
    def comfortable(self) -> int:
        """For a mapper to grow batches of a useful size, beside the variants."""
        return self.least + min(self.batch, _FEW_TREES) * self.tree


def choose_sizes(features: Features, spec: ForestSpec, placement: Placement) -> Sizes:
    engine, blocks = placement.engine, Blocks.of(features, spec.settings)
    needs = _Needs.of(features, spec, blocks)
    limits = [limit for limit in (placement.memory, engine.memory) if limit is not None]
    memory = min(limits) if limits else int(0.8 * available())

    running = 1 if engine.remote else engine.workers
    roomy = needs.whole + running * needs.comfortable <= memory
    by = placement.by or ("trees" if roomy or not needs.whole else "variants")
    partitions = placement.partitions or engine.workers
    # Split by variants, every partition keeps its frontier between rounds; by trees, only running ones do.
    local = -(-partitions // engine.workers) if engine.remote else partitions
    frontiers = local if by == "variants" else min(local, running)
    each = memory // frontiers
    if each < needs.least:
        raise TooLittleMemory(frontiers * needs.least, memory)

    # A mapper spends on its variants first, then on its queue, then on trees.
    held = -(-needs.whole // partitions) + needs.unit if by == "variants" else needs.whole // frontiers
    fits = held + needs.comfortable <= each
    each -= needs.fixed
    streamed = 0 if fits else min(needs.stripe, max(needs.unit, each // 4))
    each -= held if fits else streamed
    jobs = min(_MOST_JOBS, max(_FEWEST_JOBS, (each - needs.tree) // (4 * _JOB_BYTES)))
    trees = max(1, min(needs.batch, (each - jobs * _JOB_BYTES) // needs.tree))
    spare = max(0, each - jobs * _JOB_BYTES - trees * needs.tree)
    if not fits:
        resident = spare * (1 if by == "variants" else frontiers)
        return Sizes(by, partitions, trees, jobs, resident, streamed, same_assignment=not engine.remote)

    # Only finished batches reach a checkpoint. Streamed ones stay large, as each reads the input again.
    tree_work = -(-_tree_work(features, spec) // (partitions if by == "variants" else 1))
    trees = min(trees, max(_FEW_TREES, _ROUND_WORK // tree_work))
    # Where an assignment serves few trees, each mapper takes its own, which keeps batches large.
    short_assignments = blocks.trees_per_assignment < partitions * min(trees, _AMPLE_TREES)
    own_assignments = short_assignments and needs.whole * (local - 1) <= min(
        spare * frontiers, _SPARE_BLOCKS_BYTES
    )
    return Sizes(
        by, partitions, trees, jobs, needs.whole, 0, same_assignment=not (engine.remote or own_assignments)
    )


class Pace:
    """How many trees a mapper grows in a round, so that a checkpoint can follow every `ROUND_SECONDS`.

    The first round's are estimated, and later ones follow the time that the last took. Trees that grow
    together share their reads, so a batch keeps enough of them to stay within half of its full speed.
    """

    def __init__(self, features: Features, spec: ForestSpec, sizes: Sizes, workers: int) -> None:
        classes, is_packed = spec.target.classes, features.packed == features.count
        fewest = _FEWEST_STREAMED if sizes.streamed else _FEWEST_PACKED if is_packed and classes else _FEWEST
        # A mapper with blocks of its own takes several batches, so that fewer assignments are laid out twice.
        batches = _ROUND_BATCHES if sizes.by == "trees" and not sizes.same_assignment else 1
        self._fewest, self._most = min(fewest, sizes.trees), batches * sizes.trees
        speed = (6e9 / classes if classes else 4.5e9) if is_packed else 8e6  # samples times mtry, a second
        cores = min(workers, sizes.partitions) / (1 if sizes.by == "variants" else sizes.partitions)
        self._set(ROUND_SECONDS * speed * cores / _tree_work(features, spec))

    def took(self, trees: int, seconds: float) -> None:
        """A round that ended early for want of trees says nothing against a larger one."""
        fitting = trees * ROUND_SECONDS / max(seconds, 1e-3)
        self._set(fitting if seconds > ROUND_SECONDS else max(self.trees, min(fitting, 4 * self.trees)))

    def _set(self, trees: float) -> None:
        self.trees: int = min(max(int(trees), self._fewest), self._most)
