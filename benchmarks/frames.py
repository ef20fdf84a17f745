"""Reading tall and wide CSV files beside pyarrow and pandas, and the memory of `weald schema`."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from common import WEALD, WORK, measure, table
from pyarrow import csv

READERS = {
    "weald": "from weald import read_frame as read",
    "pyarrow": "from pyarrow.csv import read_csv as read",
    "pandas": "from pandas import read_csv as read",
}
# Each reader first reads a tiny file, so that no time goes on imports.
TIMER = """
import sys, time, pyarrow
pyarrow.set_cpu_count(int(sys.argv[1]))
{reader}
read(sys.argv[2])
start = time.perf_counter()
result = read(sys.argv[3])
print(time.perf_counter() - start, *result.shape)
"""
WORDS = pa.array(["north", "south", "east", "west", "upper field", "lower field", "glasshouse", "plot"])


def mixed_columns(random: np.random.Generator, rows: int) -> list[pa.Array]:
    """Twenty decimals, some with gaps, fifteen integers, ten of text and five booleans."""
    gaps = random.random(rows) < 0.02
    return [
        *(pa.array(random.normal(0, 50, rows).round(4), mask=gaps if i < 5 else None) for i in range(20)),
        *(pa.array(random.integers(0, 10 ** (1 + i % 6), rows)) for i in range(15)),
        *(WORDS.take(random.integers(0, len(WORDS), rows)) for _ in range(10)),
        *(pa.array(random.random(rows) < 0.5) for _ in range(5)),
    ]


def made(path: Path, rows: int, step: int, columns) -> Path:
    """Write the file once, `step` rows at a time. `columns(random, rows)` makes each piece."""
    if not path.exists():
        random, partial = np.random.default_rng(1), path.with_suffix(".partial")
        with partial.open("wb") as file:
            for done in range(0, rows, step):
                arrays = columns(random, min(step, rows - done))
                piece = pa.table(arrays, names=[f"x{i}" for i in range(len(arrays))])
                csv.write_csv(piece, file, csv.WriteOptions(include_header=not done, quoting_style="none"))
        partial.replace(path)
    return path


def compare(path: Path, peer: str, tiny: Path, threads: int, repeats: int) -> list[str]:
    """The best seconds of Weald and of the peer, taking turns, and their ratio."""
    seconds, shapes = {"weald": [], peer: []}, set()
    for _ in range(repeats):
        for name, times in seconds.items():
            script = TIMER.format(reader=READERS[name])
            time, *shape = measure([sys.executable, "-c", script, threads, tiny, path])[2].split()
            times.append(float(time))
            shapes.add(tuple(shape))
    if len(shapes) != 1:
        raise SystemExit(f"The readers disagree on the shape of {path}: {shapes}")
    ours, theirs = min(seconds["weald"]), min(seconds[peer])
    return [f"{ours:.2f}", peer, f"{theirs:.2f}", f"{ours / theirs:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the tall file")
    parser.add_argument("--wide-rows", type=int, default=2_000)
    parser.add_argument("--wide-columns", type=int, default=20_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)

    tiny, short, tall = (
        made(args.work / f"mixed_{rows}.csv", rows, 100_000, mixed_columns)
        for rows in (10, args.rows // 10, args.rows)
    )
    wide = made(
        args.work / f"wide_{args.wide_rows}x{args.wide_columns}.csv",
        args.wide_rows,
        500,
        lambda random, rows: list(map(pa.array, random.gamma(2, 2, (args.wide_columns, rows)).round(3))),
    )
    table(
        ["file", "Weald, s", "peer", "peer, s", "ratio of times", "target"],
        [
            [
                f"{args.rows:,} by 50, mixed",
                *compare(tall, "pyarrow", tiny, args.threads, args.repeats),
                "1.3",
            ],
            [
                f"{args.wide_rows:,} by {args.wide_columns:,}",
                *compare(wide, "pandas", tiny, args.threads, args.repeats),
                "1.0",
            ],
        ],
    )
    runs = [(path, *measure([*WEALD, "schema", path, "--threads", args.threads])) for path in (short, tall)]
    table(
        ["`weald schema`, file MB", "seconds", "peak MB", "ratio of peaks"],
        [
            [
                f"{path.stat().st_size / 1e6:.0f}",
                f"{seconds:.2f}",
                f"{peak / 1e6:.0f}",
                f"{peak / runs[0][2]:.2f}",
            ]
            for path, seconds, peak, _ in runs
        ],
    )


if __name__ == "__main__":
    main()
