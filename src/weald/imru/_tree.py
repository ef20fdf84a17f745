"""The one shape of every reduce.

Neighbours pair off, level by level, and a last one without a partner moves up as it is. Five
partitions give ((0 1) (2 3)) 4. A node is named by the range of partitions under it.
"""

import threading
from collections.abc import Callable
from typing import Any

Span = tuple[int, int]


def sibling(span: Span, count: int) -> Span | None:
    """The node that `span` is reduced with, in the tree over `count` partitions. The root has none."""
    start, stop = span
    if span == (0, count):
        return None
    width = 1 << (stop - start - 1).bit_length()
    if stop < count and start // width % 2 == 0:
        return stop, min(stop + width, count)
    return start - (start & -start), start


class Tree:
    """Reduces outputs as they arrive, in any order and from any thread.

    `nodes` holds those that still wait for their sibling: a few for each gap in the arrivals.
    """

    def __init__(self, count: int, reduce: Callable[[Any, Any], Any]) -> None:
        self.nodes: dict[Span, Any] = {}
        self._count = count
        self._reduce = reduce
        self._lock = threading.Lock()

    def add(self, span: Span, value: Any) -> None:
        while True:
            other = sibling(span, self._count)
            with self._lock:
                if other is None or other not in self.nodes:
                    self.nodes[span] = value
                    return
                partner = self.nodes.pop(other)
            if other < span:
                span, value = (other[0], span[1]), self._reduce(partner, value)
            else:
                span, value = (span[0], other[1]), self._reduce(value, partner)

    def root(self) -> Any:
        return self.nodes.pop((0, self._count))
