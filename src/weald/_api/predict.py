"""Scoring new samples: `Model`, the public face of what was fitted."""

from typing import Any

import numpy as np
import pyarrow as pa

from weald._api.keywords import Keywords, as_paths, fields_of, refuse_genotypes
from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.source import sample_names
from weald._models.data import ModelData
from weald._models.predicting import Rows, predict_rows
from weald._models.table_files import predict_table
from weald._runtime.resources import Limits, Resources, open_resources
from weald._study.genotype_input import GenotypeInput, filtered_genotypes
from weald._study.inputs import having_covariates
from weald._traits.options import TextOptions
from weald._traits.reading import read_covariates
from weald._traits.source import SheetSource

_UNUSED = ("extract", "exclude", "maf", "mac", "geno", "mind", "partitions")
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

    def save(self, path: StrPath) -> None:
        self._data.save(path)

    def predict(self, inputs: Any, **options: Any) -> pa.Table:
        """`sample`, `predicted`, then `p_LABEL` for each class.

        `inputs` are genotypes or a table, whichever the model was fitted on, as paths or in memory.
        The `options` are the flags of `weald predict`, with underscores for dashes.
        """
        keywords, inputs, model = Keywords("predict", options, KEYWORDS), as_paths(inputs), self._data
        with open_resources(keywords.record(Limits)) as resources:
            if model.columns is None:
                samples, predictions = _predict_genotypes(model, inputs, keywords, resources)
            else:
                refuse_genotypes(
                    inputs, "the model was fitted on a table. Give a table with the same columns."
                )
                if misplaced := keywords.flags_among(_FOR_GENOTYPES):
                    raise InputError(f"{misplaced}: only for genotypes, and this model is of a table.")
                samples, predictions = predict_table(model, inputs, keywords.record(TextOptions), resources)
        return pa.table({"sample": pa.array(samples, pa.string())} | model.task.columns(predictions))

    def __repr__(self) -> str:
        data = self._data
        kind = "a table" if data.variants is None else f"{len(data.variants.numbers):,} variants"
        adjusted = ", adjusted" if data.adjustment else ""
        return f"<Model of {self.trait!r}: {len(data.forests[0]):,} trees on {kind}{adjusted}>"


def load_model(path: StrPath) -> Model:
    """Open the `PREFIX.model` that `fit` wrote. The file is checked, and no code in it is run."""
    return Model(ModelData.load(path))


def _predict_genotypes(
    model: ModelData, inputs: Any, keywords: Keywords, resources: Resources
) -> tuple[list[str], np.ndarray]:
    """The samples' names, and their predictions: NaN for a sample that lacks a covariate."""
    covar, text = keywords.given.get("covar"), keywords.record(TextOptions)
    terms = model.adjustment.terms[: len(model.adjustment.covariates)] if model.adjustment else []
    needed = [term.name for term in terms]
    if needed and covar is None:
        raise InputError(f"The model is adjusted for {a_few(needed)}. Give a file of them with --covar.")
    if not needed and covar is not None:
        raise InputError("--covar: this model uses no covariates. Leave it out.")
    genotypes = filtered_genotypes(
        inputs, keywords.record(GenotypeInput), resources, text.encoding, empty_sites=True
    ).genotypes
    rows, table = np.arange(len(genotypes)), None
    if needed:
        sheet, categorical = SheetSource.of(covar, "covar"), [term.name for term in terms if term.levels]
        covariates = read_covariates(sheet.source(), needed, categorical, genotypes.samples, text)
        rows, table = (
            having_covariates(rows, covariates, genotypes.samples, sheet, "not scored"),
            covariates.table,
        )
    found = predict_rows(model, Rows(genotypes[rows], covariates=table), resources)
    predictions = np.full((len(genotypes), found.shape[1]), np.nan)
    predictions[rows] = found
    return sample_names(genotypes.samples), predictions
