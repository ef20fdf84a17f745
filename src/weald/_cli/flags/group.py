"""Flags that are added to a command together."""

from collections.abc import Callable
from functools import reduce
from typing import Any

Decorator = Callable[[Any], Any]


def flag_group(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda so_far, option: option(so_far), reversed(options), command)
