"""The processor time to check a kinship from a file, and to repair one with negative eigenvalues."""

import argparse
import time

import numpy as np
from common import table

from weald._genetics.kinship.covariance import as_covariance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=12_000)
    samples = parser.parse_args().samples
    calls = np.random.default_rng(0).standard_normal((samples, samples // 4), np.float32)
    rows = []
    for name, lowered in (("positive semi-definite", 0), ("with negative eigenvalues", 0.05)):
        matrix = calls @ calls.T / np.float32(calls.shape[1])
        matrix[np.diag_indices(samples)] -= lowered
        start = time.process_time()
        as_covariance(name, matrix)
        rows.append([name, f"{time.process_time() - start:.1f}"])
    table([f"Kinship of {samples:,} samples", "Processor time, s"], rows)


if __name__ == "__main__":
    main()
