"""A small cohort of families with rare variants in genes."""

from dataclasses import dataclass

import numpy as np
from relatives import family_codes, held, sheet, sites

import weald

SAMPLES, GENES, SIZE, COMMON = 900, 12, 16, 600


@dataclass(frozen=True)
class Exome:
    """The `codes` and `rows` have the common variants first. Gene g lies at 1000 g + 1 and on, on 1 or 2."""

    codes: np.ndarray
    rows: list

    @classmethod
    def simulated(cls, seed=0, samples=SAMPLES):
        rng = np.random.default_rng(seed)
        rare = np.zeros((GENES * SIZE, samples), np.uint8)
        for at, row in enumerate(rare):
            row[rng.choice(samples, [1, 1, 2, 3, 5, 8, 13, 17][at % 8], replace=False)] = 1
        rows = [
            (str(1 + gene % 2), 1000 * gene + at + 1, f"g{gene}_{at}", "A", "G")
            for gene in range(GENES)
            for at in range(SIZE)
        ]
        return cls(np.vstack([family_codes(samples, COMMON, 5, seed), rare]), sites(COMMON) + rows)

    @property
    def genotypes(self):
        return held(self.codes, self.rows)

    def gene(self, number):
        """[samples, variants]."""
        return self.codes[COMMON + number * SIZE :][:SIZE].T.astype(float)

    def set_list(self):
        lines = (f"G{g} {1 + g % 2} 1 {','.join(f'g{g}_{at}' for at in range(SIZE))}\n" for g in range(GENES))
        return "".join(lines)

    def rare(self, y, genotypes=None, **options):
        columns = y if isinstance(y, dict) else {"y": y}
        given = {"pheno": sheet(self.genotypes, **columns), "pheno_name": "y", "kinship": "none"} | options
        return weald.rare(self.genotypes if genotypes is None else genotypes, **given)


EXOME = Exome.simulated()
NOISE = np.random.default_rng(1).normal(size=SAMPLES)


def widest(result, gene="G0"):
    return [row for row in result.rare.to_pylist() if row["gene"] == gene][-1]
