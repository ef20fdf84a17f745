"""What a user wants to predict with, and how to judge it."""

from dataclasses import dataclass
from typing import Literal

from weald._errors import InputError


@dataclass(frozen=True, kw_only=True)
class PredictionPlan:
    """Each field is a flag. A `model` of None is left to `with_default_model`."""

    model: Literal["forest", "gblup", "ensemble"] | None = None
    informative_missing: bool = False
    cv: int | None = None
    cv_by: str | None = None
    cv_repeats: int = 1

    def __post_init__(self) -> None:
        if self.cv_repeats > 1 and self.cv is None:
            raise InputError(
                "--cv-repeats draws other folds each time, so it needs their number. Add --cv 5."
            )

    @property
    def is_plain(self) -> bool:
        """Whether the forest that ranks the variants may also predict, alone."""
        return self.model in (None, "forest") and not self.informative_missing

    @property
    def is_validated(self) -> bool:
        return self.cv is not None or self.cv_by is not None
