"""The rate of the integer products with the calls on one thread, as a share of the processor's peak.

python benchmarks/products.py --multiplies 64
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import psutil
from common import table

from weald._genotypes.packing import pack
from weald._linalg.stripe import FixedPoint, SampleSums, Stripe

SAMPLES, VARIANTS = 50_000, 670  # a stripe, as a pass over a large cohort has them


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(12):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def rates(stripe: Stripe, count: int) -> list[float]:
    """Calls times vectors of one digit, in billions a second: for G'V, and for GW."""
    rng, means = np.random.default_rng(0), np.ones(VARIANTS)
    vectors, effects = (
        FixedPoint.of(rng.normal(size=(count, SAMPLES)), 1),
        rng.normal(size=(count, VARIANTS)) * 1e3,
    )
    sums = SampleSums(count, SAMPLES, True)
    works = (
        lambda: stripe.centred_sums(vectors, means),
        lambda: sums.add(stripe, means, effects, 1, np.arange(count)),
    )
    return [SAMPLES * VARIANTS * count / seconds(work) / 1e9 for work in works]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--multiplies", type=int, default=64, help="of bytes in a cycle: 64 with AVX2, 128 with VNNI"
    )
    peak = parser.parse_args().multiplies * psutil.cpu_freq().current / 1000
    codes = np.random.default_rng(0).choice([0, 1, 2, 255], (VARIANTS, SAMPLES), p=[0.6, 0.3, 0.099, 0.001])
    stripe = Stripe(pack(codes), True)
    rows = [
        [count, *(f"{rate:.0f} ({rate / peak:.0%})" for rate in rates(stripe, count))]
        for count in (2, 16, 64)
    ]
    table(["vectors", f"G'V, of a peak of {peak:.0f}", "GW"], rows)
