"""Scoring new samples: `Model`, the public face of what was fitted."""

import json
import os
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from weald._api.command import open_command
from weald._api.keywords import Keywords, as_paths, fields_of, refuse_genotypes
from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.table_file import TableFile
from weald._frames.writing import write_tsv
from weald._genotypes.cohort import variant_names
from weald._genotypes.formats.registry import KnownNames
from weald._genotypes.source import Samples, sample_names
from weald._inputs.genotypes import GenotypeInput, filtered_genotypes
from weald._inputs.study import JOIN_BYTES, having_covariates
from weald._log import log, write_log
from weald._models.data import ModelData
from weald._models.predicting import Predictions, Rows, bytes_for_a_sample, predict_in_detail
from weald._models.table_files import predict_table
from weald._report.prediction import accuracy_words
from weald._report.summary import write_summary
from weald._runtime.outputs import outputs
from weald._runtime.resources import LATER_NEEDS, Limits, Resources, open_resources
from weald._study.findings import SUMMARY_VERSION
from weald._study.scoring import Additions, held_out_accuracy, scored_table
from weald._traits.options import TextOptions, TraitCoding
from weald._traits.reading import read_covariates
from weald._traits.source import SheetSource
from weald._version import __version__

_UNUSED = ("extract", "exclude", "maf", "mac", "geno", "mind", "hwe", "min_info", "partitions")
KEYWORDS = {
    name: x for name, x in fields_of(TextOptions, GenotypeInput, Limits).items() if name not in _UNUSED
}
KEYWORDS |= {"covar": None} | fields_of(Additions, TraitCoding)
del KEYWORDS["task"]  # the model knows it
_FOR_GENOTYPES = (*fields_of(GenotypeInput), "covar", "minus_nine", "label_case")


class Model:
    """A forest, GBLUP or an ensemble, with all that it takes to score new samples.

    `fit` and `load_model` give one.
    """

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

        `importance` is each one's share of the trees' fall in impurity or, for GBLUP, of the variance that
        the effects give. It is 0 for one that serves only another member, or the principal components.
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
        The `options` are the flags of `weald predict`, with underscores for dashes. With `pheno`, the
        table's metadata has the accuracy, as JSON under `accuracy`.
        """
        keywords = Keywords("predict", options, KEYWORDS)
        with open_resources(keywords.record(Limits)) as resources:
            table, accuracy = _predict(self._data, as_paths(inputs), keywords, resources)
        return table.replace_schema_metadata({"accuracy": json.dumps(accuracy)}) if accuracy else table

    def __repr__(self) -> str:
        data = self._data
        kind = "a table" if data.variants is None else f"{len(data.variants.numbers):,} variants"
        adjusted = ", adjusted" if data.adjustment else ""
        members = [member.name for member in data.ensemble.members] if data.ensemble else []
        what = " + ".join(members) or f"{len(data.forests[0]):,} trees"
        return f"<Model of {self.trait!r}: {what} on {kind}{adjusted}>"


def load_model(path: StrPath) -> Model:
    """Open the `PREFIX.model` that `fit` or `blup` wrote. The file is checked, and no code in it is run."""
    return Model(ModelData.load(path))


def run_predict(path: StrPath, inputs: Any, keywords: Keywords, out: StrPath, command: str) -> None:
    """`weald predict`. Under the prefix of a fit, the log and summary get names that spare the fit's."""
    log_suffix = "predict.log" if os.path.exists(f"{out}.model") else "log"
    summary_suffix = log_suffix.replace("log", "summary.json")
    suffixes = ("predictions.tsv", log_suffix, summary_suffix)
    with open_command(command, [path, *inputs], keywords, out, suffixes) as (resources, lines):
        model = load_model(path)
        log.info("%s.", repr(model).strip("<>"))
        table, accuracy = _predict(model._data, inputs, keywords, resources)
        last = f"Wrote {model.trait!r} for {len(table):,} samples to {out}.predictions.tsv."
        with outputs(out) as place:
            write_tsv(place("predictions.tsv"), table)
            write_log(place(log_suffix), [*lines, last])
            if accuracy:
                first = {"format": SUMMARY_VERSION, "version": __version__, "trait": model.trait}
                write_summary(place(summary_suffix), first | accuracy)
    log.info("%s", last)
    if not accuracy:
        log.info("Next, if their trait is known, add --pheno FILE to measure the accuracy.")


def _predict(
    model: ModelData, inputs: Any, keywords: Keywords, resources: Resources
) -> tuple[pa.Table, dict[str, Any]]:
    """The predictions, and their accuracy if the trait is given."""
    additions, text = keywords.record(Additions), keywords.record(TextOptions)
    additions.check(model)
    pheno = None if additions.pheno is None else SheetSource.of(additions.pheno, "pheno")
    for name in filter(None, (additions.pheno_name, additions.time)) if pheno else ():
        pheno.require([name], partial(TableFile.find, name=name), text)  # type: ignore[union-attr]
    if model.columns is None:
        samples, predictions = _predict_genotypes(model, inputs, keywords, resources)
        names, has_ids = pa.chunked_array([sample_names(samples)], pa.string()), True
    else:
        refuse_genotypes(inputs, "the model was fitted on a table. Give a table with the same columns.")
        if misplaced := keywords.flags_among(_FOR_GENOTYPES[: -2 if pheno else None]):
            raise InputError(f"{misplaced}: only for genotypes, and this model is of a table.")
        names, has_ids, values = predict_table(model, inputs, text, resources)
        samples, predictions = Samples(names.to_pylist() if has_ids else []), Predictions(values, {}, None)
    table, in_training = scored_table(model, names, samples if has_ids else None, predictions, additions)
    if pheno is None:
        return table, {}
    if not has_ids:
        raise InputError("--pheno is joined by sample, and the table has no IDs. Name them with --id-column.")
    reading = additions, keywords.record(TraitCoding), text
    accuracy = held_out_accuracy(model, samples, predictions, in_training, pheno, *reading)
    log.info(f"Accuracy on {accuracy['samples']:,} samples: {accuracy_words(accuracy)}.")
    return table, accuracy


def _predict_genotypes(
    model: ModelData, inputs: Any, keywords: Keywords, resources: Resources
) -> tuple[Samples, Predictions]:
    """The samples, and their predictions: NaN for a sample that lacks a covariate."""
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
    found = predict_in_detail(
        model, Rows(genotypes[rows], covariates=table), resources, "interval" in keywords.given
    )
    values, rates = np.full((len(genotypes), found.values.shape[1]), np.nan), np.full(len(genotypes), np.nan)
    widths = np.ones(len(genotypes))
    values[rows], rates[rows], widths[rows] = found.values, found.call_rate, found.widths
    return genotypes.samples, Predictions(values, {}, rates, widths, found.traits)
