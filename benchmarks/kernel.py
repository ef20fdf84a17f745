"""The counting kernel's share of the processor's limit, on one thread.

    python benchmarks/kernel.py

The limit is the slower of two loops: one does the kernel's amount of vector logic and touches no memory,
and one only reads the same lines. Both run in turn with the kernel, since a core that is shared with other
work has a limit that changes from minute to minute.
"""

import argparse
import time

import numpy as np
from common import table
from numba import njit

from weald._forest.split.fetching import AHEAD, CACHED_BYTES
from weald._forest.split.offsets import offset_type
from weald._kernels.avx512 import AVX512
from weald._kernels.counting import BYTE_GROUPS, CANDIDATES, count_bytes
from weald._kernels.sample_lists import GROUP, OFFSET_UNIT
from weald._kernels.vectors import LINE, aligned, int64, load_words, opaque, pointer, store, words

LOOP_OPERATIONS = 16
LEAD = 2 * AHEAD


@njit
def group_operations():
    """On whole lines: those that add twelve, and half of those that carry from two groups."""
    return 20 + 11 / 2 if AVX512 else 46 + 17 / 2


@njit
def count(block, entries, out):
    ahead = AHEAD * (len(block) > CACHED_BYTES), LEAD
    for at in range(0, len(entries) - LEAD, GROUP * BYTE_GROUPS):
        count_bytes(pointer(block, 0), pointer(entries, at), ahead, BYTE_GROUPS, pointer(out, 0))


@njit
def read(block, entries, out):
    base, seen = pointer(block, 0), words(0)
    for at in range(0, len(entries) - LEAD, GROUP):
        group, lines = pointer(entries, at), words(0)
        for i in range(GROUP):
            lines = lines | load_words(base, int64(group[i]) * OFFSET_UNIT)
        seen = seen | opaque(lines)
    store(pointer(out, 0), 0, seen)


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
    entries = (rng.integers(0, samples, lines + LEAD) * (LINE // OFFSET_UNIT)).astype(offset_type(samples, 0))
    loops = round(lines / GROUP * group_operations() / LOOP_OPERATIONS)
    calls = [(count, block, entries, out), (logic, block, loops), (read, block, entries, out)]
    times = 1e9 / lines * np.median([[seconds(*call) for call in calls] for _ in range(2000)], axis=0)
    return [f"{samples:,}", *(f"{ns:.2f}" for ns in times), f"{max(times[1:]) / times[0]:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, nargs="+", default=[256, 5000, 50_000])
    header = ["samples in the block", "ns a line", "logic alone", "reading alone", "share of the limit"]
    table(header, map(row, parser.parse_args().samples))


if __name__ == "__main__":
    main()
