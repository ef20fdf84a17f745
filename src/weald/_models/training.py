"""What a model remembers of its training samples: who they were, and how far its predictions missed them."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from weald._errors import InputError
from weald._genotypes.source import Samples
from weald._models.markers import Arrays, checked

_MOST_MISSES = 9_999


def _hashes(salt: np.ndarray, names: Iterable[str]) -> np.ndarray:
    key = salt.tobytes()
    digests = (hashlib.blake2b(n.encode(errors="replace"), digest_size=8, key=key).digest() for n in names)
    return np.frombuffer(b"".join(digests), "<u8")


def _families(samples: Samples) -> list[str]:
    """Empty where a sample has none: PLINK then writes 0, or the sample's own ID."""
    families = samples.families or ["0"] * len(samples.ids)
    return ["" if family in ("0", own) else family for family, own in zip(families, samples.ids, strict=True)]


@dataclass(frozen=True)
class TrainingRecord:
    """`hashes` of the samples' IDs, empty if they had none, and the sorted `misses` of unseen predictions.

    Where the model has a `Doubt`, each miss is divided by its sample's width.
    The `salt` comes from the trait, so that one study always gives one file. A trait that
    `is_normalized` was predicted on another scale than its own.
    """

    salt: np.ndarray
    hashes: np.ndarray
    misses: np.ndarray
    is_normalized: bool = False

    @classmethod
    def of(cls, samples: Samples, values: np.ndarray, misses: np.ndarray | None, is_normalized: bool) -> Self:
        """`misses` is None where there can be no intervals."""
        salt = np.frombuffer(hashlib.sha256(values.tobytes()).digest()[:16], np.uint8)
        misses = np.empty(0) if misses is None else np.sort(misses[~np.isnan(misses)])
        if len(misses) > _MOST_MISSES:
            misses = misses[np.arange(1, _MOST_MISSES + 1) * len(misses) // (_MOST_MISSES + 1)]
        pairs = zip(_families(samples), samples.ids, strict=True)
        names = (name for family, own in pairs for name in (own, f"{family}\t{own}", f"{family}_{own}"))
        return cls(salt, np.unique(_hashes(salt, names)), misses, is_normalized)

    def has(self, samples: Samples) -> np.ndarray | None:
        """The families must agree too, where both sides have them."""
        if not len(self.hashes):
            return None
        pairs = list(zip(_families(samples), samples.ids, strict=True))
        whole = _hashes(self.salt, (f"{family}\t{own}" if family else own for family, own in pairs))
        alone = _hashes(self.salt, (f"\t{own}" for _, own in pairs))
        return np.isin(whole, self.hashes) | np.isin(alone, self.hashes)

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
        arrays = {"salt": self.salt, "hashes": self.hashes, "misses": self.misses}
        return arrays | {"is_normalized": np.array([self.is_normalized], np.uint8)}

    @classmethod
    def from_stored(cls, arrays: Arrays) -> Self:
        salt, hashes = checked(arrays, "salt", "u1", 16), checked(arrays, "hashes", "<u8", None)
        misses = np.sort(checked(arrays, "misses", "<f8", None))
        return cls(salt, hashes, misses, bool(checked(arrays, "is_normalized", "u1", 1)[0]))
