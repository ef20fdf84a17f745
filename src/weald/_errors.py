"""The errors that end a command with one message and no traceback."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A wrong call or a bad file. The message gives the file, the place, the cause and a remedy."""


class RunError(RuntimeError):
    """The input was good but the work could not finish, as when a cluster is lost."""


def flag(name: str) -> str:
    """How the command spells a keyword."""
    return "--na-value" if name == "na_values" else "--" + name.replace("_", "-")


def a_few(names: Iterable[object], limit: int = 5) -> str:
    """Quote the first few of `names` for a message."""
    shown = [repr(str(name)) for name in islice(names, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
