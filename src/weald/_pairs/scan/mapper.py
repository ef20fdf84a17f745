"""A mapper's share of the scan: whichever tiles a round gives it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from weald._kernels.planes import BLOCK
from weald._pairs.scan.blocks import BlockFile
from weald._pairs.scan.carriers import list_carriers
from weald._pairs.scan.screening import Margins, Room, scan_block
from weald._pairs.scan.survivors import MOST_SURVIVORS, Survivors, best


@dataclass(frozen=True)
class ScanMapper:
    """It takes every `count`-th tile, from its own `number` on, and holds nothing between rounds."""

    file: BlockFile
    follows: np.ndarray
    windows: np.ndarray
    number: int
    count: int

    def __call__(self, message: Mapping[str, Any]) -> list[list[np.ndarray]]:
        """The survivors of the tiles in `message["spans"]` that score `message["bar"]` or more."""
        found, waiting, bar = [Survivors.none()], 0, float(message["bar"])
        pairs, scores = np.empty((BLOCK * BLOCK, 2), np.int32), np.empty(BLOCK * BLOCK)
        moments, room = self.file.levels.moments(), Room.new()
        for span in message["spans"][self.number :: self.count].tolist():
            for visit in self._visits(*span):
                if count := scan_block(*visit, moments, bar, room, pairs, scores):
                    found.append(Survivors(pairs[:count].copy(), scores[:count].copy()))
                    waiting += count
                if waiting > MOST_SURVIVORS:
                    found, waiting = [best(found, self.windows)], 0
                    bar = found[0].bar(bar)
        return [list(best(found, self.windows))]

    def _visits(self, start: int, stop: int, first_partner: int, last: int) -> Iterator[tuple[Any, ...]]:
        """The first arguments of `scan_block`, for each block of anchors with each block of partners."""
        file, anchors = self.file, []
        for block, lines, sums in file.read(range(start, stop)):
            own = _margins(block, len(self.follows), sums.copy())
            follows = self.follows[own.first : own.stop].copy()
            follows[0] = False  # a block may be the first of its tile
            anchors.append((*list_carriers(lines, follows, file.levels), follows, own))
        for block, lines, sums in file.read(range(first_partner, last)):
            partners = _margins(block, file.variants, sums)
            for anchor in anchors[: block - start + 1]:
                yield *anchor, lines, partners


def _margins(block: int, variants: int, sums: np.void) -> Margins:
    stop = min((block + 1) * BLOCK, variants)
    return Margins(block * BLOCK, stop, sums["totals"], sums["means"], sums["variances"])
