"""What a model remembers of its training samples: who they were, and how far its predictions missed them."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._errors import InputError
from weald._models.markers import Arrays, checked

_MOST_MISSES = 9_999


def _hashes(salt: np.ndarray, names: Iterable[str]) -> np.ndarray:
    key = salt.tobytes()
    digests = (hashlib.blake2b(n.encode(errors="replace"), digest_size=8, key=key).digest() for n in names)
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True)
class TrainingRecord:
    """`hashes` of the samples' IDs, empty if they had none, and the sorted `misses` of unseen predictions.

    The `salt` comes from the trait, so that one study always gives one file.
    """

    salt: np.ndarray
    hashes: np.ndarray
    misses: np.ndarray

    @classmethod
    def of(cls, names: Iterable[str], values: np.ndarray, unseen: np.ndarray | None) -> Self:
        """`unseen` is None where there can be no intervals."""
        salt = np.frombuffer(hashlib.sha256(values.tobytes()).digest()[:16], np.uint8)
        misses = np.empty(0) if unseen is None else np.sort((values - unseen)[~np.isnan(unseen)])
        if len(misses) > _MOST_MISSES:
            misses = misses[np.arange(1, _MOST_MISSES + 1) * len(misses) // (_MOST_MISSES + 1)]
        return cls(salt, np.unique(_hashes(salt, names)), misses)

    def has(self, names: Iterable[str]) -> np.ndarray | None:
        return np.isin(_hashes(self.salt, names), self.hashes) if len(self.hashes) else None

    def margins(self, share: float) -> tuple[float, float]:
        """What to add to a prediction for a conformal interval that covers this share of new samples."""
        beyond = math.floor((len(self.misses) + 1) * (1 - share) / 2 + 1e-9)
        if beyond < 1:
            most = math.floor(1e4 * max(1 - 2 / (len(self.misses) + 1), 0)) / 1e4
            raise InputError(
                f"--interval {share:g}: the errors of {len(self.misses):,} training samples support at "
                f"most {most:g}. Ask for less, or fit on more samples."
            )
        return float(self.misses[beyond - 1]), float(self.misses[-beyond])

    def arrays(self) -> Arrays:
        return {"salt": self.salt, "hashes": self.hashes, "misses": self.misses}

    @classmethod
    def from_stored(cls, arrays: Arrays) -> Self:
        salt, hashes = checked(arrays, "salt", "u1", 16), checked(arrays, "hashes", "<u8", None)
        return cls(salt, hashes, np.sort(checked(arrays, "misses", "<f8", None)))
