"""`weald.pca`: principal components from their inputs to their files."""

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._frames import write_tsv
from weald._genotypes.cohort import Genotypes, variant_names
from weald._pca.components import PRUNE_R2, Components, principal_components
from weald._study.inputs import filtered_genotypes
from weald._study.options import Options, as_paths, refuse_unknown
from weald._study.outputs import check_outputs, outputs
from weald._study.run import recorded_log, spare_memory
from weald._version import __version__
from weald.imru import ThreadsEngine

_SUFFIXES = ("eigenvec", "eigenval", "loadings.tsv", "log")
_OPTIONS = (
    *("keep", "remove", "extract", "exclude", "maf", "mac", "geno", "mind"),
    *("region", "dosages", "bgen_sample", "bgen_ref", "engine", "threads", "memory", "partitions"),
)

log = logging.getLogger("weald")


@dataclass(frozen=True, repr=False, eq=False)
class PcaResult:
    """What `pca` found. `scores` has a row a sample, and `loadings` one for each variant that was used."""

    scores: pa.Table
    eigenvalues: np.ndarray
    loadings: pa.Table
    _log: Sequence[str]

    @classmethod
    def _of(cls, genotypes: Genotypes, components: Components, lines: Sequence[str]) -> Self:
        samples, loadings = genotypes.samples, components.loadings
        ids = ({"FID": samples.families} if samples.families else {}) | {"IID": samples.ids}
        variants = genotypes.variants.take(loadings.variants)
        sites = {name: variants[name] for name in ("chrom", "pos", "ref", "alt")}
        weights = {"mean": loadings.means} | _numbered(loadings.weights)
        table = pa.table({"variant": variant_names(variants)} | sites | weights)
        return cls(pa.table(ids | _numbered(components.scores)), components.eigenvalues, table, lines)

    def write(self, prefix: StrPath) -> None:
        """Write `PREFIX.eigenvec`, `.eigenval`, `.loadings.tsv` and `.log`, all or none."""
        first, *rest = self.scores.column_names
        with outputs(prefix) as place:
            write_tsv(place("eigenvec"), self.scores.rename_columns([f"#{first}", *rest]))
            place("eigenval").write_text("".join(f"{value:.6g}\n" for value in self.eigenvalues), "utf-8")
            write_tsv(place("loadings.tsv"), self.loadings)
            place("log").write_text("\n".join(self._log) + "\n", "utf-8", "backslashreplace")

    def __repr__(self) -> str:
        return f"<{len(self.eigenvalues)} principal components of {len(self.scores):,} samples>"


def _numbered(matrix: np.ndarray) -> dict[str, np.ndarray]:
    return {f"PC{number}": column.astype(np.float32) for number, column in enumerate(matrix.T, 1)}


def pca(
    inputs: Any, *, pcs: int = 10, prune: float = PRUNE_R2, out: StrPath | None = None, **options: Any
) -> PcaResult:
    """Find the principal components of a path, a list of paths, or what `read_genotypes` returns.

    The `options` are the other flags of `weald pca`, with underscores for dashes; `engine` takes an
    engine from `weald.imru`. With `out`, the files are written under that prefix.

        weald.pca("cohort.vcf.gz", pcs=4, maf=0.05).scores.to_pandas()
    """
    refuse_unknown(options, ("pcs", "prune", "out", *_OPTIONS), "pca")
    if not 0 < prune <= 1:
        raise InputError(f"--prune is an r2 above 0 and at most 1, not {prune!r}.")
    chosen, inputs = Options(pcs=pcs, **options), as_paths(inputs)
    paths = inputs if isinstance(inputs, list) else []
    if out is not None:
        check_outputs(out, _SUFFIXES, [*paths, *options.values()])
    settings = {name: value for name, value in chosen.given().items() if name != "engine"} | {"prune": prune}
    running = ThreadsEngine(chosen.threads) if chosen.engine is None else nullcontext(chosen.engine)
    with recorded_log() as lines, running as engine:
        lines += [
            f"Weald {__version__}",
            f"In {os.getcwd()}: pca of {', '.join(map(str, paths or [inputs]))}",
        ]
        lines.append("Settings: " + ", ".join(f"{name} {value}" for name, value in settings.items()))
        scratch = None if out is None else Path(out).absolute().parent
        genotypes, _ = filtered_genotypes(inputs, chosen, engine, scratch)
        memory = spare_memory(chosen.memory)
        found = principal_components(
            genotypes, pcs, engine, partitions=chosen.partitions, memory=memory, r2=prune
        )
        log.info(found.describe())
    result = PcaResult._of(genotypes, found, lines)
    if out is not None:
        result.write(out)
        log.info(f"Wrote {out}.eigenvec, {out}.eigenval and {out}.loadings.tsv.")
    return result
