"""How to partition a forest and size its batches to fit the memory. None of it changes a tree."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from weald._errors import InputError
from weald._forest.blocks import Blocks
from weald._forest.entries import entry_type
from weald._forest.planes import READ_BYTES, block_bytes
from weald._forest.spec import Features, Placement, Task
from weald._memory import available, format_size

_BATCH_ROWS = 6_000_000  # beyond this the rows of a batch leave the cache, and little more is shared
_COLUMN_BATCH_ROWS = 1_000_000
_AMPLE_TREES, _MOST_TREES = 400, 1_000  # in a batch
_MOST_JOBS, _FEWEST_JOBS, _JOB_BYTES = 2**23, 2**18, 8
_PIECE_BYTES = 2**24  # of byte codes, read at a time
_SPARE_DEAL_BYTES = 2**28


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

    With `one_deal`, mappers in one process stay on the same deal of the blocks, so as to share it.
    """

    by: Literal["trees", "variants"]
    partitions: int
    trees: int
    jobs: int
    resident: int
    streamed: int
    one_deal: bool


def entries_per_sample(task: Task) -> float:
    """A generous guess. A level that needs more is searched in several passes."""
    return 1.5 if task.target.classes else 6


def _tree_bytes(features: Features, task: Task) -> int:
    """About the most that one growing tree takes."""
    samples, settings = len(task.target.values), task.settings
    per_sample = 4.5 if task.target.classes else 8.5
    if features.packed:
        per_sample += 2 * entries_per_sample(task) * np.dtype(entry_type(samples, samples)).itemsize
    nodes = min(samples / max(settings.min_node_size / 3, 1), 2 ** min(settings.max_depth or 40, 40))
    return int(samples * per_sample + nodes * (80 + 4 * task.target.classes))


def choose_sizes(features: Features, task: Task, placement: Placement) -> Sizes:
    engine, samples = placement.engine, len(task.target.values)
    limits = [limit for limit in (placement.memory, engine.memory) if limit is not None]
    memory = min(limits) if limits else int(0.8 * available())
    blocks = Blocks.of(features.packed, task.settings)
    whole = len(blocks) * block_bytes(samples) + (features.variants - features.packed) * samples
    tree_bytes = _tree_bytes(features, task)
    wanted = max(128, _BATCH_ROWS // samples) if blocks else _COLUMN_BATCH_ROWS // samples
    wanted = max(1, min(wanted, _MOST_TREES, task.settings.trees))
    if blocks:
        widest = int(max(blocks.stripes[1:] - blocks.stripes[:-1]))
        unit, streamed, reading = block_bytes(samples), widest * block_bytes(samples), 3 * READ_BYTES
    else:
        unit = streamed = min(whole, _PIECE_BYTES)
        reading = 0
    tallies = 3 * 8 * samples * (task.target.classes or 2) * 4  # of out-of-bag votes
    fixed = unit + reading + tallies

    running = 1 if engine.remote else engine.workers
    comfortable = whole + running * (fixed + min(wanted, 100) * tree_bytes + _FEWEST_JOBS * _JOB_BYTES)
    by = placement.by or ("trees" if comfortable <= memory or not whole else "variants")
    partitions = placement.partitions or engine.workers
    # Split by variants, every partition keeps its frontier between rounds; by trees, only running ones do.
    local = -(-partitions // engine.workers) if engine.remote else partitions
    frontiers = local if by == "variants" else min(local, running)
    each = memory // frontiers - fixed
    least = tree_bytes + unit + _FEWEST_JOBS * _JOB_BYTES
    if each < least:
        raise TooLittleMemory(frontiers * (fixed + least), memory)

    held = -(-whole // partitions) + unit if by == "variants" else whole // frontiers
    fits = held + least + min(wanted, 100) * tree_bytes <= each
    streamed = 0 if fits else min(streamed, max(unit, each // 4))
    each -= held if fits else streamed
    jobs = min(_MOST_JOBS, max(_FEWEST_JOBS, (each - tree_bytes) // (4 * _JOB_BYTES)))
    trees = max(1, min(wanted, (each - jobs * _JOB_BYTES) // tree_bytes))
    spare = max(0, each - jobs * _JOB_BYTES - trees * tree_bytes)
    resident = whole if fits else spare * (1 if by == "variants" else frontiers)
    # Deals of their own keep batches large where a deal has few trees.
    own_deals = (
        fits
        and blocks.trees_per_deal < partitions * min(trees, _AMPLE_TREES)
        and whole * (local - 1) <= min(spare * frontiers, _SPARE_DEAL_BYTES)
    )
    return Sizes(by, partitions, trees, jobs, resident, streamed, not (engine.remote or own_deals))
