"""The scan as an IMRU job. A round takes some tiles, and ends with a checkpoint."""

import operator
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from weald._errors import RunError
from weald._genotypes.cohort import Genotypes
from weald._log import log
from weald._memory import format_size
from weald._pairs.choosing import Chosen
from weald._pairs.scan.blocks import BlockFile
from weald._pairs.scan.carriers import offset_type
from weald._pairs.scan.levels import Levels
from weald._pairs.scan.mapper import ScanMapper
from weald._pairs.scan.survivors import Survivors, best
from weald._pairs.scan.tiles import Tiles
from weald._runtime.checkpoint import Checkpoint, fingerprint
from weald._runtime.progress import duration
from weald._runtime.resources import Resources
from weald.imru._rounds import rounds

VERSION = 2
"""Of the tiles and the score. What a checkpoint has under another version is scanned again."""
SHORTEST_ROUND, _LONGEST_ROUND = 4.0, 60.0  # seconds
_SHARES_A_THREAD = 16  # which threads take as they come free
_MAPPER_BYTES = 16 << 20  # for survivors, and their sorting


def scan(
    genotypes: Genotypes,
    chosen: Chosen,
    levels: Levels,
    least: float,
    resources: Resources,
    checkpoint: Checkpoint,
) -> Survivors:
    """The survivors among the pairs that score `least` or more."""
    tiles = Tiles.of(chosen)
    data = chosen.variants, chosen.windows, levels.of_sample, levels.values
    name = f"pairs {VERSION} {chosen.anchors} {least} {fingerprint(*data)}"
    found, done = Survivors.none(), 0
    for part in checkpoint.saved(name):
        found = best([found, Survivors(part["pairs"], part["scores"])], chosen.windows)
        done = int(part["done"][0])
    if done == len(tiles):
        return found
    ends, first, spent = np.append(0, np.cumsum(tiles.costs)), done, 0.0
    with (
        _job(genotypes, chosen, levels, tiles, resources) as (run, workers),
        resources.progress("Scanning pairs") as report,
    ):
        stop = done + 2 * workers
        while done < len(tiles):
            now, start = np.arange(done, min(stop, len(tiles))), time.perf_counter()
            longest_first = now[np.argsort(-tiles.costs[now], kind="stable")]
            outputs = run(spans=tiles.spans[longest_first], bar=found.bar(least))
            new = best([Survivors(*arrays) for arrays in outputs], chosen.windows)
            found, seconds = best([found, new], chosen.windows), time.perf_counter() - start
            done, spent = done + len(now), spent + seconds
            pace = (ends[done] - ends[first]) / spent
            if now[0] == first:
                left = duration(max((ends[-1] - ends[first]) / pace, 0.1))
                log.info("The scan of %s pairs takes about %s.", f"{chosen.pairs:,}", left)
            checkpoint.add(name, new._asdict() | {"done": np.array([done])})
            checkpoint.after_round(seconds)
            report(ends[done], ends[-1])
            wanted = min(max(spent / 10, SHORTEST_ROUND), _LONGEST_ROUND)
            stop = max(int(np.searchsorted(ends, ends[done] + pace * wanted)), done + 2 * workers)
    return found


@contextmanager
def _job(
    genotypes: Genotypes, chosen: Chosen, levels: Levels, tiles: Tiles, resources: Resources
) -> Iterator[tuple[Callable[..., Any], int]]:
    """A function that runs a round, and how many mappers then run at once."""
    with tempfile.TemporaryDirectory(dir=resources.scratch) as folder:
        file = BlockFile(str(Path(folder, "blocks")), len(chosen.variants), levels)
        workers, count = _mappers(file, tiles, resources)
        try:
            file.write(genotypes, chosen.variants, resources.threads, resources.spare_memory())
        except OSError as error:
            raise RunError(
                f"{resources.scratch}: cannot write the scan's scratch file of "
                f"{format_size(len(file) * file.record.itemsize)} ({error.strerror or error})."
            ) from error
        shares = [ScanMapper(file, chosen.follows, chosen.windows, number, count) for number in range(count)]
        with rounds(resources.engine, "scan pairs", shares, _itself, operator.add, [file.path]) as run:
            # One visit loads or compiles the kernels, which would otherwise count in the pace.
            run(spans=np.tile([0, 1, 0, 1], (count if resources.engine.remote else 1, 1)), bar=1e30)
            yield run, workers


def _itself(mapper: ScanMapper) -> ScanMapper:
    return mapper


def _mappers(file: BlockFile, tiles: Tiles, resources: Resources) -> tuple[int, int]:
    """How many run at once, within the memory, and how many there are."""
    engine, offset = resources.engine, np.dtype(offset_type(len(file.levels.of_sample))).itemsize
    each = tiles.most_listed * offset * 5 // 4 + 3 * file.record.itemsize + _MAPPER_BYTES
    if engine.memory is not None and engine.memory < each:
        raise RunError(engine._too_little(each, 0))
    workers = engine.workers
    if not engine.remote:
        resources.require(each, "use fewer samples")
        workers = int(np.clip(resources.spare_memory() // each, 1, workers))
    if workers < engine.workers:
        log.info("There is memory for only %d of the %d threads.", workers, engine.workers)
        return workers, workers
    count = resources.partitions or workers * (1 if engine.remote else _SHARES_A_THREAD)
    return min(workers, count), min(count, len(tiles))
