"""The features that one mapper holds: resident as far as memory allows, and streamed beyond that."""

import threading
from collections.abc import Callable, Hashable, Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from weald._forest.grow.blocks import Blocks
from weald._forest.grow.spooling import Spool
from weald._forest.spec import Features
from weald._kernels.filling import fill_codes, fill_key
from weald._kernels.planes import BLOCK, Calls, block_bytes, lay_out, read_only
from weald._kernels.thresholds import lay_out_thresholds
from weald._kernels.vectors import aligned

_PIECE_CODES = 2**24
_NO_CUTS = np.empty((0, BLOCK, 2), np.uint8)


class FeatureRange(NamedTuple):
    """Units from `first` on: blocks with their lanes, or columns with whether each is categorical.

    Blocks of dosages or polyploid calls have `cuts`, the two thresholds of each lane.
    """

    first: int
    values: np.ndarray
    about: np.ndarray
    cuts: np.ndarray = _NO_CUTS


class _Slot:
    """A piece that the first thread to want it builds, for all the mappers in the process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.piece: FeatureRange | None = None

    def build(self, make: Callable[..., FeatureRange], *span: int, wait: bool) -> None:
        if self.piece is None and self.lock.acquire(wait):
            try:
                self.piece = self.piece or make(*span)
            finally:
                self.lock.release()


_slots: WeakValueDictionary[Hashable, _Slot] = WeakValueDictionary()
_slots_lock = threading.Lock()


class _Kept:
    """Ranges that stay in memory. A reference back to the owner would be a cycle, and delay freeing them."""

    def __init__(self, name: Hashable, spans: list[tuple[int, int]]) -> None:
        with _slots_lock:
            self._slots = {span: _slots.setdefault((name, span), _Slot()) for span in spans}

    def pieces(self, make: Callable[[int, int], FeatureRange]) -> list[FeatureRange]:
        for wait in (False, True):  # threads share out the building before any waits
            for span, slot in self._slots.items():
                slot.build(make, *span, wait=wait)
        return [slot.piece for slot in self._slots.values() if slot.piece]


def _spans(edges: np.ndarray, start: int, stop: int) -> list[tuple[int, int]]:
    """Cut a range at `edges`."""
    inner = edges[(start < edges) & (edges < stop)].tolist()
    return list(pairwise([start, *inner, stop])) if start < stop else []


def share(count: int, index: int, parts: int) -> range:
    return range(count * index // parts, count * (index + 1) // parts)


class HeldBlocks:
    """The blocks in `units` under one assignment, of which `resident` bytes stay in memory."""

    def __init__(
        self,
        job: str,
        genotypes: Calls,
        blocks: Blocks,
        assignment: int,
        units: range,
        resident: int,
        streamed: int,
        spool: Spool,
    ) -> None:
        """Other blocks pass through, `streamed` bytes at a time: from `spool`, or else laid out anew."""
        self.units = units
        self._genotypes, self.blocks, self.assignment = genotypes, blocks, assignment
        self._block_bytes = block_bytes(genotypes.shape[0])
        edge = min(units.stop, units.start + resident // self._block_bytes)
        self.resident = range(units.start, edge)
        self._kept = _Kept((job, blocks, assignment), _spans(blocks.stripes, units.start, edge))
        width = max(1, streamed // self._block_bytes)
        self._streamed = [
            (first, min(first + width, stop))
            for start, stop in _spans(blocks.stripes, edge, units.stop)
            for first in range(start, stop, width)
        ]
        self._spool = spool

    def kept(self) -> list[FeatureRange]:
        return self._kept.pieces(self._new_piece)

    def pieces(self, wanted: np.ndarray) -> Iterator[FeatureRange]:
        """In order. One that is streamed is passed over unless some of its blocks are `wanted`."""
        yield from self.kept()
        spans = [span for span in self._streamed if wanted[slice(*span)].any()]
        room = aligned(max((stop - start for start, stop in spans), default=0) * self._block_bytes)
        for (start, stop), following in zip_longest(spans, spans[1:]):
            self._spool.ask_for(following)
            if arrays := self._spool.mapped((start, stop)):
                yield FeatureRange(start, *arrays)
            else:
                piece = self._piece(start, stop, room[: (stop - start) * self._block_bytes])
                self._spool.keep((start, stop), piece[1:])
                yield piece

    def _new_piece(self, start: int, stop: int) -> FeatureRange:
        return self._piece(start, stop, aligned((stop - start) * self._block_bytes))

    def _piece(self, start: int, stop: int, room: np.ndarray) -> FeatureRange:
        stripe = int(np.searchsorted(self.blocks.stripes, start, "right")) - 1
        lanes = self.blocks.lanes(stripe, self.assignment)[start - self.blocks.stripes[stripe] :][
            : stop - start
        ]
        planes, key = room.reshape(stop - start, -1), fill_key(self.blocks.seed)
        if self._genotypes.scale:
            cuts = lay_out_thresholds(self._genotypes, lanes, self.blocks.layers, key, planes)
        else:
            cuts = _NO_CUTS
            lay_out(self._genotypes, lanes, key, planes)
        return FeatureRange(start, *map(read_only, (planes, lanes, cuts)))


class HeldColumns:
    """The columns in `units`: first any variants that take a byte a call, then the table's."""

    def __init__(self, job: str, features: Features, seed: int, units: range, resident: int) -> None:
        self.units = units
        self._features, self._seed = features, seed
        self._variants = features.variants - features.packed
        samples = features.genotypes.shape[0] if features.genotypes is not None else 1
        stop, edges = (
            min(units.stop, self._variants),
            np.arange(0, self._variants, _PIECE_CODES // samples + 1),
        )
        edge = max(units.start, min(stop, units.start + resident // samples))
        self._kept = _Kept(job, _spans(edges, units.start, edge))
        self._streamed = _spans(edges, edge, stop)

    def __iter__(self) -> Iterator[FeatureRange]:
        yield from self._kept.pieces(self._piece)
        for span in self._streamed:
            yield self._piece(*span)
        first = max(self.units.start, self._variants)
        if (columns := self._features.columns) is not None and first < self.units.stop:
            own = slice(first - self._variants, self.units.stop - self._variants)
            yield FeatureRange(first, read_only(columns.codes[own]), np.array(columns.categorical[own], bool))

    def _piece(self, start: int, stop: int) -> FeatureRange:
        assert self._features.genotypes is not None
        codes = np.array(self._features.genotypes.calls(start, stop), order="C")
        fill_codes(codes, np.arange(start, stop), fill_key(self._seed))
        return FeatureRange(start, read_only(codes), np.zeros(stop - start, bool))
