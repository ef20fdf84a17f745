"""Samples with the same calls, but for errors and missing ones, found without comparing every pair.

Each sample's calls at about a thousand common variants are packed into words. The samples are sorted by a
part of each word in turn, and only neighbours that agree in that part are compared in full.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from weald._genotypes.chromosomes import autosomal
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import rescaling
from weald._genotypes.source import MISSING_CALL

_WORDS, _IN_A_WORD, _MOST_READ = 32, 32, 1 << 14
_FEWEST_VARIANTS, _COMMON = 96, 0.05
_ERRORS = 0.15  # of the share of calls in which other samples differ. Full siblings reach 0.6
_SAME = 0.01  # of the calls. Related inbred lines can pass for one sample with errors, but differ in more
_LOW_BITS = np.uint64(0x5555555555555555)
_PAIRS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Sketch:
    """`words` [samples, words] hold two bits a call, and each word has calls from all along the genome."""

    words: np.ndarray

    @classmethod
    def of(cls, genotypes: Genotypes) -> Self:
        """It has no words if the variants are too few to tell samples apart."""
        rows = np.flatnonzero(autosomal(genotypes))
        rows = rows[np.argsort(np.arange(len(rows)) * 0x9E3779B1 % 2**32)[:_MOST_READ]]  # mixed, and even
        rounded = np.minimum(rescaling(max(genotypes.scale, 1) * genotypes.ploidy, 2), MISSING_CALL)
        words, filled = np.zeros((_WORDS, len(genotypes)), np.uint64), 0
        for start in range(0, len(rows), _IN_A_WORD):
            calls = rounded[genotypes.codes(rows[start : start + _IN_A_WORD])]
            counts = np.array([np.count_nonzero(calls == code, axis=1) for code in range(3)])
            is_common = counts.max(axis=0) < (1 - 2 * _COMMON) * counts.sum(axis=0)
            for own in calls[is_common][: _WORDS * _IN_A_WORD - filled]:
                word, place = divmod(filled, _IN_A_WORD)
                words[word] |= own.astype(np.uint64) << np.uint64(2 * place)
                filled += 1
            if filled == _WORDS * _IN_A_WORD:
                break
        return cls(np.ascontiguousarray(words[: filled // _IN_A_WORD * (filled >= _FEWEST_VARIANTS)].T))

    def are_identical(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if not self.words.size:
            return np.zeros(len(first), bool)
        return self._differing(first, second) < _ERRORS * self._usual

    def are_clones(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Stricter than `are_identical`, for a claim that rests on the calls alone."""
        return self._differing(first, second) <= _SAME

    @cached_property
    def pairs(self) -> np.ndarray:
        """[2, pairs]: enough of them to join each set of identical samples."""
        samples, found = len(self.words), [np.empty((2, 0), np.int64)]
        bits = np.uint64(2 * min(4 + samples.bit_length(), _IN_A_WORD))  # so that few agree by chance
        for word in self.words.T:
            for part in (word << (np.uint64(64) - bits), word >> (np.uint64(64) - bits)):
                order = np.argsort(part, kind="stable")
                agree = np.flatnonzero(np.diff(part[order]) == 0)
                pairs = np.array([order[agree], order[agree + 1]])
                found.append(pairs[:, self.are_identical(*pairs)])
            found = [np.unique(np.hstack(found), axis=1)]
        return found[0]

    @cached_property
    def _usual(self) -> float:
        some = np.arange(0, len(self.words), 1 + len(self.words) // 1000)
        others = np.concatenate([(some + shift * len(self.words) // 7) % len(self.words) for shift in (1, 3)])
        shares = self._differing(np.tile(some, 2), others)
        return float(np.median(shares[shares < np.inf])) if (shares < np.inf).any() else 0.0

    def _differing(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The share of the calls that both have in which they differ. Infinite if those are too few."""
        shares = np.full(len(first), np.inf)
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            span = slice(start, start + _PAIRS_AT_ONCE)
            a, b = self.words[first[span]], self.words[second[span]]
            both = ~((a & a >> 1) | (b & b >> 1)) & _LOW_BITS
            differing = ((a ^ b) | (a ^ b) >> 1) & both
            counts, called = (np.bitwise_count(x).sum(axis=1) for x in (differing, both))
            np.divide(counts, called, out=shares[span], where=2 * called >= _FEWEST_VARIANTS)
        return shares
