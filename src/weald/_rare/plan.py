"""How a user wants rare variants gathered."""

from dataclasses import dataclass
from typing import Any

from weald._errors import InputError
from weald._files import StrPath
from weald._inputs.genotypes import require_file
from weald._traits.id_lists import Ids


@dataclass(frozen=True, kw_only=True)
class RarePlan:
    """Each field is a flag. `aaf_bins` become ascending numbers, however they are given."""

    anno_file: StrPath | None = None
    set_list: StrPath | None = None
    mask_def: StrPath | None = None
    aaf_bins: Any = (0.01,)
    signals: StrPath | Ids | None = None

    def __post_init__(self) -> None:
        for name in ("anno_file", "set_list", "mask_def", "signals"):
            require_file(name, getattr(self, name))
        given = self.aaf_bins
        words = given if isinstance(given, list | tuple) else str(given).replace(",", " ").split()
        try:
            bins = sorted({float(word) for word in words if word != "singleton"})
        except (TypeError, ValueError):
            bins = []
        if not (bins and all(0 < limit <= 1 for limit in bins)):
            raise InputError(
                f"--aaf-bins takes frequencies above 0 and up to 1, such as 0.001,0.01, and not {given!r}."
            )
        object.__setattr__(self, "aaf_bins", tuple(bins))
