"""Scoring new samples: `Model`, the public face of what was fitted."""

import os
from typing import Any

import numpy as np
import pyarrow as pa

from weald._api.command import open_command
from weald._api.keywords import Keywords, as_paths, fields_of, refuse_genotypes
from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._genotypes.cohort import variant_names
from weald._genotypes.formats.registry import KnownNames
from weald._genotypes.source import sample_names
from weald._log import log, write_log
from weald._models.data import ModelData
from weald._models.predicting import Rows, bytes_for_a_sample, predict_rows
from weald._models.table_files import predict_table
from weald._runtime.outputs import outputs
from weald._runtime.resources import LATER_NEEDS, Limits, Resources, open_resources
from weald._study.genotype_input import GenotypeInput, filtered_genotypes
from weald._study.inputs import JOIN_BYTES, having_covariates
from weald._traits.options import TextOptions
from weald._traits.reading import read_covariates
from weald._traits.source import SheetSource

_UNUSED = ("extract", "exclude", "maf", "mac", "geno", "mind", "hwe", "min_info", "partitions")
KEYWORDS = {
    name: x for name, x in fields_of(TextOptions, GenotypeInput, Limits).items() if name not in _UNUSED
}
KEYWORDS |= {"covar": None}
_FOR_GENOTYPES = (*fields_of(GenotypeInput), "covar", "minus_nine", "label_case")


class Model:
    """A forest with all that it takes to score new samples. `fit` and `load_model` give one."""

    def __init__(self, data: ModelData) -> None:
        self._data = data

    @property
    def trait(self) -> str:
        return self._data.trait

    @property
    def labels(self) -> list[str] | None:
        """The classes, or None for a regression."""
        return None if self._data.task.labels is None else list(self._data.task.labels)

    @property
    def variants(self) -> pa.Table | None:
        """The variants that the model needs, the most important first. None for a model of a table.

        `importance` is each one's share of the trees' fall in impurity. It is 0 for one that serves only
        the principal components.
        """
        if (kept := self._data.variants) is None:
            return None
        importance = self._data.importance(kept.numbers)
        sites = {name: kept.table[name] for name in ("chrom", "pos", "ref", "alt")}
        shares = {"importance": importance / (importance.sum() or 1)}
        return pa.table({"variant": variant_names(kept.table)} | sites | shares).sort_by(
            [("importance", "descending")]
        )

    def save(self, path: StrPath) -> None:
        self._data.save(path)

    def predict(self, inputs: Any, **options: Any) -> pa.Table:
        """`sample`, `predicted`, then `p_LABEL` for each class.

        `inputs` are genotypes or a table, whichever the model was fitted on, as paths or in memory.
        The `options` are the flags of `weald predict`, with underscores for dashes.
        """
        keywords = Keywords("predict", options, KEYWORDS)
        with open_resources(keywords.record(Limits)) as resources:
            return _predict(self._data, as_paths(inputs), keywords, resources)

    def __repr__(self) -> str:
        data = self._data
        kind = "a table" if data.variants is None else f"{len(data.variants.numbers):,} variants"
        adjusted = ", adjusted" if data.adjustment else ""
        return f"<Model of {self.trait!r}: {len(data.forests[0]):,} trees on {kind}{adjusted}>"


def load_model(path: StrPath) -> Model:
    """Open the `PREFIX.model` that `fit` wrote. The file is checked, and no code in it is run."""
    return Model(ModelData.load(path))


def run_predict(path: StrPath, inputs: Any, keywords: Keywords, out: StrPath, command: str) -> None:
    """`weald predict`. Under the prefix of a fit, the log gets a name that leaves the fit's in place."""
    log_suffix = "predict.log" if os.path.exists(f"{out}.model") else "log"
    suffixes = ("predictions.tsv", log_suffix)
    with open_command(command, [path, *inputs], keywords, out, suffixes) as (resources, lines):
        model = load_model(path)
        log.info("%s.", repr(model).strip("<>"))
        table = _predict(model._data, inputs, keywords, resources)
        last = f"Wrote {model.trait!r} for {len(table):,} samples to {out}.predictions.tsv."
        with outputs(out) as place:
            write_tsv(place("predictions.tsv"), table)
            write_log(place(log_suffix), [*lines, last])
    log.info("%s", last)


def _predict(model: ModelData, inputs: Any, keywords: Keywords, resources: Resources) -> pa.Table:
    if model.columns is None:
        samples, predictions = _predict_genotypes(model, inputs, keywords, resources)
    else:
        refuse_genotypes(inputs, "the model was fitted on a table. Give a table with the same columns.")
        if misplaced := keywords.flags_among(_FOR_GENOTYPES):
            raise InputError(f"{misplaced}: only for genotypes, and this model is of a table.")
        samples, predictions = predict_table(model, inputs, keywords.record(TextOptions), resources)
    return pa.table({"sample": samples} | model.task.columns(predictions))


def _predict_genotypes(
    model: ModelData, inputs: Any, keywords: Keywords, resources: Resources
) -> tuple[pa.Array, np.ndarray]:
    """The samples' names, and their predictions: NaN for a sample that lacks a covariate."""
    covar, text = keywords.given.get("covar"), keywords.record(TextOptions)
    terms = model.adjustment.terms[: len(model.adjustment.covariates)] if model.adjustment else []
    needed = [term.name for term in terms]
    if needed and covar is None:
        raise InputError(f"The model is adjusted for {a_few(needed)}. Give a file of them with --covar.")
    if not needed and covar is not None:
        raise InputError("--covar: this model uses no covariates. Leave it out.")
    sheet = SheetSource.of(covar, "covar") if needed else None
    if sheet is not None:
        sheet.require(needed, lambda file: [file.find(name) for name in needed], text)
    resources.require(LATER_NEEDS, "leave --memory out")
    assert model.variants is not None
    chosen, ids = keywords.record(GenotypeInput), model.variants.table["id"].drop_null()
    known = KnownNames(markers=frozenset(() if chosen.map is None else ids.to_pylist()))
    genotypes = filtered_genotypes(
        inputs, chosen, resources, empty_sites=True, text=text, known=known
    ).genotypes
    each = bytes_for_a_sample(model) + JOIN_BYTES * bool(needed)
    resources.require(LATER_NEEDS + len(genotypes) * each, "predict fewer samples at a time")
    rows, table = np.arange(len(genotypes)), None
    if sheet is not None:
        categorical = [term.name for term in terms if term.levels]
        covariates = read_covariates(sheet.source(), needed, categorical, genotypes.samples, text)
        if covariates.table.num_columns != len(needed):
            raise InputError(f"{sheet.name}: it needs a column for each of {a_few(needed, 20)}.")
        rows = having_covariates(rows, covariates, genotypes.samples, sheet, "not scored")
        table = covariates.table.rename_columns(needed)  # the file may spell them in another letter case
    found = predict_rows(model, Rows(genotypes[rows], covariates=table), resources)
    predictions = np.full((len(genotypes), found.shape[1]), np.nan)
    predictions[rows] = found
    return pa.array(sample_names(genotypes.samples), pa.string()), predictions
