"""`weald.kinship`: the relationship matrix and the close pairs, from the inputs to the files."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._api.results import Place
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._genetics.kinship.matrix import KinshipVariants, kinship_strips
from weald._genotypes.source import Samples, sample_names
from weald._inputs.genotypes import GenotypeInput, filtered_genotypes
from weald._log import log, write_log
from weald._report import next_steps
from weald._report.summary import write_summary
from weald._runtime.outputs import outputs
from weald._runtime.resources import Limits, Resources
from weald._study.findings import SUMMARY_VERSION
from weald._traits.options import TextOptions
from weald._version import __version__

KEYWORDS = fields_of(GenotypeInput, Limits) | {"sheet": None, "na_values": (), "resume": False}
CLOSE, MOST_PAIRS = 0.177, 1_000_000
_SUFFIXES = ("grm.bin", "grm.N.bin", "grm.id", "relatives.tsv", "summary.json", "log")


@dataclass(repr=False, eq=False)
class KinshipResult:
    """What `kinship` found. `relatives` has the columns of `PREFIX.relatives.tsv`."""

    samples: Samples
    relatives: pa.Table
    summary: dict[str, Any]
    _triangle: IO[bytes] | Path

    @cached_property
    def matrix(self) -> np.ndarray:
        """The whole matrix as float32, in the order of `samples`."""
        count = len(self.samples.ids)
        matrix, cells = np.empty((count, count), np.float32), np.memmap(self._triangle, "<f4", "r")
        for row in range(count):
            matrix[row, : row + 1] = matrix[: row + 1, row] = cells[row * (row + 1) // 2 :][: row + 1]
        return matrix

    def __repr__(self) -> str:
        return f"<Kinship of {len(self.samples.ids):,} samples>"


def kinship(inputs: Any, *, out: StrPath | None = None, **options: Any) -> KinshipResult:
    """Find the relationship matrix of a path, a list of paths, or what `read_genotypes` returns.

    The `options` are the flags of `weald kinship`, with underscores for dashes. With `out`, the files are
    written under that prefix.

        weald.kinship("cohort.vcf.gz", maf=0.01).relatives.to_pandas()
    """
    keywords, inputs = Keywords("kinship", options, KEYWORDS), as_paths(inputs)
    return run_kinship(inputs, keywords, out, shell_command("kinship", inputs, keywords, out))


def run_kinship(inputs: Any, keywords: Keywords, out: StrPath | None, command: str) -> KinshipResult:
    with open_command(command, inputs, keywords, out, _SUFFIXES) as (resources, lines):
        with resources.timed("read"):
            chosen, text = keywords.record(GenotypeInput), keywords.record(TextOptions)
            genotypes = filtered_genotypes(inputs, chosen, resources, text=text).genotypes
            variants = KinshipVariants.of(genotypes, resources.engine)
        if not (count := variants.genotypes.shape[1]):
            raise InputError(f"No variants left: all {genotypes.shape[1]:,} are the same in every sample.")
        log.info("Kinship is taken from the %s variants that vary, off the sex chromosomes.", f"{count:,}")
        settings = keywords.settings()
        if out is None:
            return _found(variants, tempfile.TemporaryFile(), settings, resources)
        with outputs(out) as place:
            with place("grm.bin").open("wb") as file:
                result = _found(variants, file, settings, resources)
            _write_rest(result, place, lines)
        result._triangle = Path(f"{out}.grm.bin").absolute()
        log.info(f"Wrote {out}.grm.bin with its .grm.id and .grm.N.bin, and {out}.relatives.tsv.")
        log.info("%s", *next_steps.use_kinship(out))
    return result


def _found(
    variants: KinshipVariants, file: IO[bytes], settings: dict[str, Any], resources: Resources
) -> KinshipResult:
    """Write the lower triangle to `file` as it comes, and keep only the closest pairs."""
    samples, close = variants.genotypes.samples, 0
    pairs, values = np.empty((2, 0), np.int32), np.empty(0, np.float32)
    with resources.timed("kinship"):
        for strip in kinship_strips(variants, resources):
            start = strip.shape[1] - len(strip)
            for row, cells in enumerate(strip, start):
                file.write(cells[: row + 1].astype("<f4").data)
            later, earlier = np.nonzero(np.tril(strip >= CLOSE, start - 1))
            pairs, close = (
                np.hstack([pairs, np.array([earlier, start + later], np.int32)]),
                close + len(later),
            )
            values = np.append(values, strip[later, earlier])
            if len(values) > 2 * MOST_PAIRS or strip.shape[1] == len(samples.ids):
                closest = np.argsort(-values, kind="stable")[:MOST_PAIRS]
                pairs, values = pairs[:, closest], values[closest]
        file.flush()
    names, listed = pa.array(sample_names(samples), pa.string()), f" The closest {MOST_PAIRS:,} are listed."
    log.info(f"{close:,} pairs have a relationship of {CLOSE} or more.{listed * (close > MOST_PAIRS)}")
    relatives = pa.table(
        {"sample_a": names.take(pairs[0]), "sample_b": names.take(pairs[1]), "relationship": values}
    )
    summary = {"format": SUMMARY_VERSION, "version": __version__, "samples": len(names)}
    summary |= {"features": variants.genotypes.shape[1], "close_pairs": close, **settings}
    summary["seconds"] = {step: round(seconds, 4) for step, seconds in resources.seconds.items()}
    return KinshipResult(samples, relatives, summary, file)


def _write_rest(result: KinshipResult, place: Place, lines: Sequence[str]) -> None:
    ids, counts = result.samples.ids, np.full(len(result.samples.ids), result.summary["features"], "<f4")
    with place("grm.N.bin").open("wb") as file:  # a missing call counts as the mean, so every pair has all
        for row in range(len(ids)):
            file.write(counts[: row + 1].data)
    people = zip(result.samples.families or ids, ids, strict=True)
    place("grm.id").write_text("".join(f"{family}\t{name}\n" for family, name in people), "utf-8")
    write_tsv(place("relatives.tsv"), result.relatives)
    write_summary(place("summary.json"), result.summary)
    write_log(place("log"), lines)
