"""The calls of several pieces, as one matrix on one scale."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from weald._genotypes.packing import HIGHEST_CODE, dosage_scale, rescaling, row_bytes, unpack
from weald._genotypes.random_access import VariantRange

# Work goes a block at a time, so that a block is still in the processor's cache for its next step.
BLOCK_BYTES = 1 << 20
# To read through a gap this long costs about as much as to start another read.
_GAP_BYTES = 1 << 16


class Rows:
    """`scale` is the finest of the pieces' scales, unless the highest count would then not fit a byte.

    Calls of a lower ploidy are scaled to the highest, so that a code always means one share of ALT alleles.
    """

    def __init__(self, pieces: Sequence[VariantRange], samples: int) -> None:
        self._pieces = pieces
        self._starts = list(accumulate((piece.count for piece in pieces), initial=0))
        self.count = self._starts[-1]
        self.samples = samples
        self.ploidy = max((piece.ceiling for piece in pieces), default=2)
        self.stated_ploidies = {piece.ceiling for piece in pieces if piece.states_ploidy}
        finest = max((piece.scale for piece in pieces), default=0)
        if any(self.ploidy % stated for stated in self.stated_ploidies):
            finest = dosage_scale(self.ploidy)
        self.scale = finest if finest * self.ploidy <= HIGHEST_CODE else dosage_scale(self.ploidy)
        self.width = row_bytes(samples, self.scale)
        self.block = max(1, BLOCK_BYTES // max(self.width, 1))

    def fill(self, start: int, out: np.ndarray) -> None:
        done = 0
        while done < len(out):
            index = bisect_right(self._starts, start + done) - 1
            count = min(len(out) - done, self._starts[index + 1] - start - done, self.block)
            self._fill_from(self._pieces[index], start + done - self._starts[index], out[done : done + count])
            done += count

    def _fill_from(self, piece: VariantRange, start: int, out: np.ndarray) -> None:
        own = piece.ceiling if piece.states_ploidy else self.ploidy
        if (piece.scale, own) == (self.scale, self.ploidy):
            piece.fill(start, out)
            return
        calls = np.empty((len(out), row_bytes(self.samples, piece.scale)), np.uint8)
        piece.fill(start, calls)
        table = rescaling(max(piece.scale, 1) * own, self.scale * self.ploidy)
        out[:] = table.take(calls if piece.scale else unpack(calls, self.samples))

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The calls of strictly ascending `rows`, a block at a time. The next block may overwrite one."""
        if not len(rows):
            return
        buffer = np.empty((min(self.block, int(rows[-1] - rows[0]) + 1), self.width), np.uint8)
        cuts = (np.diff(rows) * self.width > max(_GAP_BYTES, self.width)) | (
            np.diff((rows - rows[0]) // self.block) > 0
        )
        for run in np.split(rows, np.flatnonzero(cuts) + 1):
            span = buffer[: run[-1] - run[0] + 1]
            self.fill(int(run[0]), span)
            yield span if len(span) == len(run) else span.take(run - run[0], axis=0)
