"""A small made-up cohort with linkage, three populations and a few variants that affect a trait.

Each haplotype is a mosaic of a few founders' haplotypes, which links neighbouring variants. The
populations draw on the founders in different proportions, which makes their frequencies differ.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

CHROMOSOMES = 8
POPULATIONS = ("north", "east", "south")
PLANTED = 5
_FOUNDERS = 12
_BLOCK = 25  # variants over which the founders' proportions stay the same
_SWITCH = 0.01  # the chance, at each variant, that a haplotype changes founder
_MUTATION = 0.01
_CALLS = np.frombuffer(b"\t0/0\t0/1\t1/1", "S4")


@dataclass(frozen=True)
class SimulatedCohort:
    """`calls` holds ALT counts, one row a variant, and `planted` the rows that each affect `height`.

    The two rows of `pair` affect it only together.
    """

    calls: np.ndarray
    chrom: np.ndarray
    pos: np.ndarray
    population: np.ndarray
    height: np.ndarray
    planted: np.ndarray
    pair: np.ndarray

    @property
    def samples(self) -> list[str]:
        return [f"S{i + 1:04d}" for i in range(len(self.height))]

    @property
    def variants(self) -> list[str]:
        return [f"snp{i + 1}" for i in range(len(self.calls))]

    def linkage(self, first: int, second: int) -> float:
        """The r² of two variants."""
        return float(np.corrcoef(self.calls[[first, second]])[0, 1] ** 2)

    def write_vcf(self, path: Path) -> None:
        header = [
            "##fileformat=VCFv4.2",
            *(f"##contig=<ID={chrom + 1}>" for chrom in range(CHROMOSOMES)),
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *self.samples]),
        ]
        with path.open("wb") as file:
            file.write("\n".join([*header, ""]).encode())
            for chrom, pos, name, calls in zip(self.chrom, self.pos, self.variants, self.calls, strict=True):
                alleles = ("A\tG", "C\tT", "G\tA", "T\tC")[pos % 4]
                site = f"{chrom}\t{pos}\t{name}\t{alleles}\t.\t.\t.\tGT"
                file.write(site.encode() + _CALLS[calls].tobytes() + b"\n")

    def write_traits(self, path: Path) -> None:
        rows = zip(self.samples, self.height, self.population, strict=True)
        lines = [f"{sample},{height:.1f},{POPULATIONS[home]}\n" for sample, height, home in rows]
        path.write_text("".join(["sample,height,population\n", *lines]), encoding="utf-8")


def simulate(samples: int = 800, blocks_per_chromosome: int = 20, seed: int = 1) -> SimulatedCohort:
    """Height owes half of its variance to the planted variants, and a tenth each to pair and population."""
    rng = np.random.default_rng(seed)
    population = rng.integers(len(POPULATIONS), size=samples)
    calls = np.vstack([_block(population, rng) for _ in range(CHROMOSOMES * blocks_per_chromosome)])
    chrom = np.repeat(np.arange(1, CHROMOSOMES + 1), blocks_per_chromosome * _BLOCK)
    pos = rng.integers(500, 8000, (CHROMOSOMES, len(calls) // CHROMOSOMES)).cumsum(axis=1).ravel()

    common = abs(calls.mean(axis=1) / 2 - 0.5) < 0.25
    homes = np.sort(rng.choice(CHROMOSOMES, PLANTED, replace=False)) + 1
    planted = np.array([rng.choice(np.flatnonzero(common & (chrom == home))) for home in homes])
    effects = np.linspace(0.85, 1.15, PLANTED)[rng.permutation(PLANTED)]
    genetic = sum(effect * _standard(calls[row]) for effect, row in zip(effects, planted, strict=True))
    noise, others = rng.normal(size=samples), np.setdiff1d(chrom, homes)[:2]
    pair = np.array([rng.choice(np.flatnonzero(common & (chrom == home))) for home in others])
    together = _standard(calls[pair[0]]) * _standard(calls[pair[1]])
    parts = [(0.5, genetic), (0.1, together), (0.1, population), (0.3, noise)]
    height = 170 + 8 * sum(share**0.5 * _standard(part) for share, part in parts)
    return SimulatedCohort(calls, chrom, pos, population, np.asarray(height), planted, pair)


def _block(population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The ALT counts of a run of linked variants."""
    founders = rng.random((_BLOCK, _FOUNDERS)) < rng.uniform(0.1, 0.6, (_BLOCK, 1))
    shares = rng.dirichlet(np.full(_FOUNDERS, 2.0), len(POPULATIONS)).cumsum(axis=1)[:, :-1]
    bounds = shares[np.repeat(population, 2)]
    offered = (rng.random((_BLOCK, len(bounds), 1)) > bounds).sum(axis=2)
    rows = np.arange(_BLOCK)[:, None]
    last_switch = np.maximum.accumulate(rows * (rng.random(offered.shape) < _SWITCH), axis=0)
    alleles = founders[rows, np.take_along_axis(offered, last_switch, axis=0)]
    alleles ^= rng.random(alleles.shape) < _MUTATION
    return alleles[:, ::2].astype(np.uint8) + alleles[:, 1::2]


def _standard(values: np.ndarray | int) -> np.ndarray:
    return (values - np.mean(values)) / np.std(values)
