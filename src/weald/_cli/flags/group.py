"""Flags that are added to a command together."""

from collections.abc import Callable
from functools import reduce
from typing import Any

Decorator = Callable[[Any], Any]


def _regions(context: object, parameter: object, given: tuple[str, ...]) -> str | None:
    from weald.records._regions import join_regions

    return join_regions(given)


# A repeated filter adds to the first, where any other flag keeps its last value.
LIST: dict[str, Any] = {"metavar": "FILE", "multiple": True}
REGIONS: dict[str, Any] = {"metavar": "R", "multiple": True, "callback": _regions}


def flag_group(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda so_far, option: option(so_far), reversed(options), command)
