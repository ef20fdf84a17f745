"""Each node's candidates: exactly `mtry` features, every one with the same chance.

A unit is a block or a column. Each worker makes the whole draw, and queues the units from `start` to `stop`,
which it holds.
"""

from typing import Any

import numpy as np

from weald._forest.arrays import Keys, Searches
from weald._forest.keys import BLOCK_STEP, COLUMN_SHARE, COLUMNS, FIRST_BLOCK
from weald._jit import inline, kernel, kernel_no_alloc
from weald._kernels.arrays import Int32s, Int64s, Key
from weald._kernels.draws import below, draw
from weald._kernels.vectors import int64, pointer


@inline
def _columns_drawn(key: Key, mtry: int, packed: int, columns: int) -> Any:
    """The columns' share of `mtry`, rounded up or down at random."""
    return (mtry * columns + below(key, COLUMN_SHARE, packed + columns)) // (packed + columns)


@inline
def _next_block(block: int, step: int, blocks: int) -> Any:
    return block + step - (blocks if block + step >= blocks else 0)


@kernel_no_alloc
def draw_blocks(
    searches: Searches,
    mtry: int,
    packed: int,
    columns: int,
    sizes: Int64s,
    steps: Int64s,
    walks: Int32s,
    jobs: Int64s,
) -> None:
    """Walk the blocks from a random one, by one of `steps`, until they hold enough variants.

    Each step is coprime to the number of blocks. Only `take` lanes of the last block count.
    `walks` [nodes, 3] gets each first block, step and length. `jobs` counts the nodes that drew each block.
    """
    size, drawn = pointer(sizes, 0), pointer(jobs, 0)
    for node in range(len(searches)):
        search = searches[node]
        wanted = mtry - _columns_drawn(search.key, mtry, packed, columns) if columns else mtry
        block = below(search.key, FIRST_BLOCK, len(sizes))
        step, length = steps[below(search.key, BLOCK_STEP, len(steps))], 0
        walks[node, 0], walks[node, 1], search.partial = block, step, -1
        while wanted > 0:
            drawn[block] += 1
            if wanted < size[block]:
                search.partial, search.take = block, wanted
            wanted -= size[block]
            block, length = _next_block(block, step, len(sizes)), length + 1
        walks[node, 2] = length


@kernel_no_alloc
def queue_walks(walks: Int32s, order: Int64s, cursors: Int64s, start: int, stop: int, queue: Int32s) -> None:
    """List the nodes, in `order`, that drew each block from `start` to `stop`, at its cursor in `queue`.

    The other blocks' cursors must be at a spare place, where they stay.
    """
    cursor, out = pointer(cursors, 0), pointer(queue, 0)
    for node in order:
        walk = pointer(walks, 3 * node)
        block = int64(walk[0])
        for _ in range(walk[2]):
            out[cursor[block]] = node
            cursor[block] += (start <= block) & (block < stop)
            block = _next_block(block, walk[1], len(cursors))


@kernel
def draw_columns(
    keys: Keys, mtry: int, packed: int, columns: int, start: int, stop: int, picks: Int32s, ends: Int64s
) -> None:
    """Floyd's sampling without replacement."""
    at, drawn_by = 0, np.full(columns, -1, np.int32)
    for node in range(len(keys)):
        key = draw(keys[node], COLUMNS)
        for last in range(columns - _columns_drawn(keys[node], mtry, packed, columns), columns):
            column = below(key, last, last + 1)
            column = last if drawn_by[column] == node else column
            drawn_by[column], picks[at] = node, column
            at += (start <= column) & (column < stop)
        ends[node] = at


@kernel
def by_unit(picks: Int32s, ends: Int64s, units: int, queue: Int32s) -> Any:
    """List in `queue` the nodes that picked each unit, and return where each unit's list starts."""
    starts = np.zeros(units + 2, np.int64)
    counts, cursors, picked, out = (
        pointer(starts, 2),
        pointer(starts, 1),
        pointer(picks, 0),
        pointer(queue, 0),
    )
    for at in range(ends[-1]):
        counts[picked[at]] += 1
    for unit in range(units):
        counts[unit] += cursors[unit]
    for node in range(len(ends)):
        for at in range(ends[node - 1] if node else 0, ends[node]):
            out[cursors[picked[at]]] = node
            cursors[picked[at]] += 1
    return starts[:-1]
