"""Mahout's descriptor, which gives each column of a table its role: `I 2 N C L`."""

import re

from weald._errors import InputError

IGNORED, NUMBER, CATEGORY, LABEL = "INCL"
_HOW = 'Give I (ignored), N (number), C (category) or L (label) for each column, as in "I 2 N C L".'


def parse_descriptor(text: str, columns: int, source: str) -> str:
    """One letter for each of the `columns` of the table `source`."""

    def wrong(cause: str) -> InputError:
        return InputError(f"{source}: the descriptor {cause}. {_HOW}")

    runs: list[tuple[str, int]] = []
    count = None
    for place, token in enumerate(re.findall(r"[-+]?\d+|[^\s,]", text), 1):
        if token.upper() in (IGNORED, NUMBER, CATEGORY, LABEL):
            runs.append((token.upper(), count or 1))
            count = None
        elif not re.fullmatch(r"[-+]?\d+", token):
            raise wrong(f"has an unknown token, {token!r}, at place {place}")
        elif count is not None:
            raise wrong(f"has two counts in a row, at place {place}")
        elif len(token) > 9 or (count := int(token)) < 1:
            raise wrong(f"has an impossible count, {token[:20]}, at place {place}")
    if count is not None:
        raise wrong(f"ends with the count {count} and no letter")
    if (labels := sum(repeats for role, repeats in runs if role == LABEL)) != 1:
        raise wrong(f"has {labels} labels, and needs exactly one")
    if (described := sum(repeats for _, repeats in runs)) != columns:
        raise wrong(f"describes {described:,} columns, but the first line has {columns:,}")
    return "".join(role * repeats for role, repeats in runs)
