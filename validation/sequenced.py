"""Families with rare variants, and traits on them that no rare variant affects."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

import weald
from weald._genotypes.source import VARIANTS

CHROMOSOMES, LITTER, GENE_SIZE = 10, 5, 30


@dataclass(frozen=True)
class Sequenced:
    """`genes` has each variant's gene, or -1. Traits get their genetic values from the `common` calls."""

    genotypes: weald.Genotypes
    genes: np.ndarray
    common: np.ndarray

    def set_list(self, folder: Path) -> Path:
        names, path = np.array(self.genotypes.names.to_pylist()), folder / "genes.setlist"
        order = np.argsort(self.genes, kind="stable")[np.count_nonzero(self.genes < 0) :]
        genes = np.split(order, np.flatnonzero(np.diff(self.genes[order])) + 1)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"G{self.genes[own[0]]} 1 1 {','.join(names[own])}\n" for own in genes))
        return path

    def polygenic(self, rng: np.random.Generator) -> np.ndarray:
        values = rng.normal(size=len(self.common)).astype(np.float32) @ self.common
        return (values - values.mean()) / values.std()


def inherited(haplotypes: np.ndarray, rng: np.random.Generator, is_linked: bool) -> np.ndarray:
    """The calls of litters, from the four `haplotypes` [variants, families, 4] of each one's parents."""
    variants, families, _ = haplotypes.shape
    picks = rng.integers(0, 2, (2, 1 if is_linked else variants, families, LITTER), np.uint8) > 0
    halves = [
        np.where(picks[at], haplotypes[..., 2 * at, None], haplotypes[..., 2 * at + 1, None]) for at in (0, 1)
    ]
    return (halves[0].astype(np.uint8) + halves[1]).reshape(variants, -1)


def rare_haplotypes(rng: np.random.Generator, founders: int) -> np.ndarray:
    """A gene's variants, from one copy up to 1%, with the rarest the most frequent."""
    copies = np.exp(rng.uniform(0, 1, GENE_SIZE) ** 2 * np.log(max(founders / 100, 2))).astype(int)
    haplotypes = np.zeros((GENE_SIZE, founders), bool)
    haplotypes[np.repeat(np.arange(GENE_SIZE), copies), rng.integers(0, founders, copies.sum())] = True
    return haplotypes


@cache
def litters(samples: int, genes: int, common: int = 4000, is_shuffled: bool = False) -> Sequenced:
    """Full sibs in fives. The common variants are unlinked, and a gene is inherited whole.

    If it `is_shuffled`, a gene's carriers are strangers, as those of new mutations are.
    """
    rng, families = np.random.default_rng(1), samples // LITTER
    frequencies = rng.uniform(0.1, 0.5, (common, 1, 1))
    blocks = [inherited(rng.random((common, families, 4), np.float32) < frequencies, rng, False)]
    blocks += [
        inherited(rare_haplotypes(rng, 4 * families).reshape(-1, families, 4), rng, True)
        for _ in range(genes)
    ]
    blocks[1:] = [own[:, rng.permutation(samples)] if is_shuffled else own for own in blocks[1:]]
    gene_of = np.append(np.full(common, -1), np.arange(genes).repeat(GENE_SIZE))
    chrom = 1 + np.append(np.arange(common) * CHROMOSOMES // common, gene_of[common:] * CHROMOSOMES // genes)
    pos = np.append(
        200_000 * (1 + np.arange(common) % (common // CHROMOSOMES)), 1 + 200 * np.arange(genes * GENE_SIZE)
    )
    return _sequenced(np.vstack(blocks), chrom, pos, gene_of)


def _sequenced(codes: np.ndarray, chrom: np.ndarray, pos: np.ndarray, gene_of: np.ndarray) -> Sequenced:
    columns = [
        chrom.astype(str),
        pos,
        [f"v{at}" for at in range(len(pos))],
        ["A"] * len(pos),
        ["G"] * len(pos),
    ]
    table = pa.table(columns, schema=VARIANTS)
    common = np.where(codes[gene_of < 0] > 2, np.nan, codes[gene_of < 0].astype(np.float32))
    common = np.nan_to_num(common - np.nanmean(common, axis=1, keepdims=True))
    return Sequenced(weald.Genotypes.from_codes(codes, variants=table), gene_of, common)


@cache
def soybean(data: Path, genes: int) -> Sequenced:
    """The real lines and their 40 families. Each family's own parent gets rare variants, which its lines
    inherit as they do the markers nearby, so that some hundreds of related lines carry each gene's.
    """
    real = weald.read_genotypes(data / "cohorts" / "soy_nam" / "soy.bed")
    codes, rng = real.codes(range(real.shape[1])), np.random.default_rng(1)
    family = np.unique(real.samples.families, return_inverse=True)[1]
    chrom, pos = real.variants["chrom"].cast(pa.int64()).to_numpy(), real.variants["pos"].to_numpy()
    markers, blocks = rng.choice(np.flatnonzero(chrom % 2 == 0), genes), [codes]
    for marker in markers:  # half of a gene's variants arose in a line, and the rest come from a parent
        own = (family == rng.integers(0, family.max() + 1, (GENE_SIZE, 1))) & (codes[marker] == 0)
        own &= rng.random(own.shape) < rng.uniform(0, 0.6, (GENE_SIZE, 1))
        own[GENE_SIZE // 2 :] = np.arange(len(family)) == rng.integers(0, len(family), (GENE_SIZE // 2, 1))
        blocks.append(2 * own.astype(np.uint8))
    gene_of = np.append(np.full(len(codes), -1), np.arange(genes).repeat(GENE_SIZE))
    places = np.append(np.arange(len(codes)), markers.repeat(GENE_SIZE))
    found = _sequenced(np.vstack(blocks), chrom[places], pos[places], gene_of)
    return Sequenced(found.genotypes, gene_of, found.common[chrom % 2 == 1])


@cache
def people(data: Path) -> Sequenced:
    """The real rare variants of 2,504 people from five continents, as genes of so many in a row."""
    real = weald.read_genotypes(data / "cohorts" / "g1k_regions" / "genotypes.vcf.gz")
    codes, stats = real.codes(range(real.shape[1])), real.stats()
    is_rare = (stats.alt_frequency <= 0.01) & (stats.maf > 0)
    gene_of = np.where(is_rare, is_rare.cumsum() // GENE_SIZE, -1)
    chrom, pos = real.variants["chrom"].cast(pa.int64()).to_numpy(), real.variants["pos"].to_numpy()
    found = _sequenced(codes, chrom, pos, gene_of)
    return Sequenced(found.genotypes, gene_of, found.common[:0])


def null_trait(kind: str, genetic: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The columns `y` and `age`, and for times `time`. `genetic` has a variance of 1, or is 0."""
    age, noise = rng.normal(size=(2, len(genetic)))
    if kind in ("normal", "skewed"):
        values = 0.4**0.5 * genetic + 0.6**0.5 * noise
        return {"y": 0.5 * age + (np.exp(values) if kind == "skewed" else values), "age": age}
    risk = 0.5 * age + 0.7 * genetic
    share = float(kind.partition("%")[0]) / 100
    if kind.endswith("cases"):
        latent = risk + rng.logistic(size=len(risk))
        return {"y": 1 * (latent > np.quantile(latent, 1 - share)), "age": age}
    event, end = rng.exponential(size=len(risk)) * np.exp(-risk), rng.uniform(0.3, 1, len(risk))
    end *= np.quantile(event / end, 1 - share)
    return {"y": 1 * (event < end), "time": np.ceil(200 * np.minimum(event, end) / end.max()), "age": age}
