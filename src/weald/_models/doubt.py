"""How far a prediction may miss, which is further for a sample that is unlike the training ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._genotypes.source import MISSING_CODE
from weald._models.markers import Arrays, Effects, checked


@dataclass(frozen=True)
class Doubt:
    """Each column of `errors` is a random draw of how wrong GBLUP's marker effects are.

    They are in residual standard deviations, and `gamma` is the genetic variance over the residual one.
    `missing` is the share of calls that the training samples lacked.
    """

    errors: Effects
    gamma: float
    missing: float

    def of_calls(self, codes: np.ndarray, scale: int) -> np.ndarray:
        """The standard deviation of each sample's miss, over the residual one."""
        unknown = np.maximum((codes == MISSING_CODE).mean(axis=0) - self.missing, 0)
        return np.sqrt(1 + np.square(self.errors.of_calls(codes, scale)).mean(axis=1) + self.gamma * unknown)

    def arrays(self) -> Arrays:
        own = {"effects": self.errors.effects.astype("<f2"), "figures": np.array([self.gamma, self.missing])}
        return {**self.errors.arrays(), **own}

    @classmethod
    def from_stored(cls, arrays: Arrays) -> Self:
        draws = checked(arrays, "effects", "<f2", None, None)
        errors = Effects.from_stored({**arrays, "effects": draws.astype(float)}, draws.shape[1])
        if not draws.size or (figures := checked(arrays, "figures", "<f8", 2)).min() < 0:
            raise ValueError("its errors are impossible")
        return cls(Effects(errors.variants, errors.means, draws.astype(np.float32)), *figures.tolist())
