"""From a row of bytes for each sample to a row for each variant, in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from weald._files import StrPath, cannot_write

_TILE_BYTES, _STRIP_BYTES, _FEWEST_ROWS = 8 << 20, 4 << 20, 16


def transposed(
    blocks: Iterable[np.ndarray], width: int, scratch: StrPath | None
) -> Iterator[tuple[int, np.ndarray]]:
    """Take all of `blocks`, whose rows are `width` bytes long. Then yield strips of their columns, as rows.

    Each strip comes after the number of its first column. Meanwhile the bytes wait in a temporary file,
    in tiles of rows that are turned as they are written. So a strip takes one read from each tile.
    """
    with tempfile.TemporaryFile(dir=scratch) as file:
        heights = []
        for tile in _tiles(blocks, width):
            heights.append(len(tile))
            try:
                file.write(np.ascontiguousarray(tile.T).data)
                file.flush()
            except OSError as error:
                raise cannot_write(
                    scratch or tempfile.gettempdir(), "a temporary copy of the calls", error
                ) from None
        step = min(max(_STRIP_BYTES // max(sum(heights), 1), 1), 1 << 14)
        for start in range(0, width, step):
            strip, done = np.empty((min(step, width - start), sum(heights)), np.uint8), 0
            for height in heights:
                file.seek(done * width + start * height)
                strip[:, done : done + height] = np.frombuffer(
                    file.read(len(strip) * height), np.uint8
                ).reshape(-1, height)
                done += height
            yield start, strip


def _tiles(blocks: Iterable[np.ndarray], width: int) -> Iterator[np.ndarray]:
    """The rows again, in one buffer that each tile overwrites."""
    tile, filled = np.empty((max(_TILE_BYTES // width, _FEWEST_ROWS), width), np.uint8), 0
    for block in blocks:
        while len(block):
            count = min(len(block), len(tile) - filled)
            tile[filled : filled + count], block = block[:count], block[count:]
            filled = (filled + count) % len(tile)
            if not filled:
                yield tile
    if filled:
        yield tile[:filled]
