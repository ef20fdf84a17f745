"""The files of `weald pca`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from weald._frames import write_tsv
from weald._genotypes.cohort import Genotypes, variant_names
from weald._pca.components import Components

SUFFIXES = ("eigenvec", "eigenval", "loadings.tsv", "log")


def write_components(place: Callable[[str], Path], genotypes: Genotypes, components: Components) -> None:
    """`place` gives the path for a suffix."""
    samples, loadings = genotypes.samples, components.loadings
    ids = {"#FID": samples.families, "IID": samples.ids} if samples.families else {"#IID": samples.ids}
    write_tsv(place("eigenvec"), pa.table(ids | _numbered(components.scores)))
    place("eigenval").write_text("".join(f"{value:.6g}\n" for value in components.eigenvalues), "utf-8")
    variants = genotypes.variants.take(loadings.variants)
    sites = {"variant": variant_names(variants)} | {
        name: variants[name] for name in ("chrom", "pos", "ref", "alt")
    }
    write_tsv(place("loadings.tsv"), pa.table(sites | {"mean": loadings.means} | _numbered(loadings.weights)))


def _numbered(matrix: np.ndarray) -> dict[str, np.ndarray]:
    return {f"PC{number}": column.astype(np.float32) for number, column in enumerate(matrix.T, 1)}
