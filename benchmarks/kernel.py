"""The counting kernel's share of the processor's limit for vector logic, on one thread.

    python benchmarks/kernel.py

The limit is measured in turn with the kernel, by a loop of the same logic that touches no memory, since
a core that is shared with other work has a limit that changes from minute to minute.
"""

import argparse
import time

import numpy as np
from common import table
from numba import njit

from weald._forest.counting import BYTE_GROUPS, CANDIDATES, count_bytes
from weald._forest.entries import entry_type
from weald._forest.runs import AHEAD, ENTRY_BYTES, GROUP, LEAD
from weald._forest.vectors import LINE, aligned, load_words, opaque, pointer, store

GROUP_OPERATIONS = 54.5  # on whole lines: 46 to add twelve, and 17 to carry from two groups
LOOP_OPERATIONS = 16


@njit
def count(block, entries, out):
    for at in range(0, len(entries) - LEAD, GROUP * BYTE_GROUPS):
        count_bytes(
            pointer(block, 0),
            pointer(entries, at),
            pointer(entries, at + AHEAD),
            BYTE_GROUPS,
            pointer(out, 0),
        )


@njit
def logic(block, loops):
    base = pointer(block, 0)
    a, b, c, d = load_words(base, 0), load_words(base, 64), load_words(base, 128), load_words(base, 192)
    x, y = load_words(base, 256), load_words(base, 320)
    for _ in range(loops):
        a, b, c, d = opaque(a ^ x), opaque(b ^ x), opaque(c ^ x), opaque(d ^ x)
        a, b, c, d = opaque(a | y), opaque(b | y), opaque(c | y), opaque(d | y)
        a, b, c, d = opaque(a ^ y), opaque(b ^ y), opaque(c ^ y), opaque(d ^ y)
        a, b, c, d = opaque(a & x), opaque(b & x), opaque(c & x), opaque(d & x)
    store(base, 0, a ^ b ^ c ^ d)


def seconds(function, *args) -> float:
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def row(samples: int) -> list[object]:
    rng, lines = np.random.default_rng(1), 1000 * GROUP * BYTE_GROUPS
    block, out = aligned(samples * LINE), aligned(CANDIDATES)
    block[:] = rng.integers(0, 256, len(block))
    entries = (rng.integers(0, samples, lines + LEAD) * (LINE // ENTRY_BYTES)).astype(entry_type(samples, 0))
    loops = round(lines / GROUP * GROUP_OPERATIONS / LOOP_OPERATIONS)
    turns = [(seconds(count, block, entries, out), seconds(logic, block, loops)) for _ in range(2000)]
    ours, limit = np.median(turns, axis=0)
    return [f"{samples:,}", f"{1e9 * ours / lines:.2f}", f"{1e9 * limit / lines:.2f}", f"{limit / ours:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, nargs="+", default=[256, 5000, 50_000])
    header = ["samples in the block", "ns a line", "its logic alone, ns", "share of the limit"]
    table(header, map(row, parser.parse_args().samples))


if __name__ == "__main__":
    main()
