"""A study of a table: read it, bin it, and grow a forest on the whole of it or on partitions of its rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._frames.in_memory import is_frame
from weald._genotypes.source import Samples
from weald._inputs import table as table_input
from weald._inputs.design import Design
from weald._inputs.table import Labelled, TableInput
from weald._models.data import ModelData
from weald._prediction.cross_validation import draw_folds
from weald._prediction.plan import PredictionPlan
from weald._prediction.predictor import Predictor
from weald._ranking.by_samples import partition_count, rank_partitions
from weald._ranking.fitting import fit_rows
from weald._ranking.plan import ForestPlan
from weald._ranking.targets import Targets
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._study.findings import Findings
from weald._study.judging import judged
from weald._tables import partitioning
from weald._tables.bins import BinnedTable, Bins
from weald._tables.columns import check_categories, log_roles, warn_of_missing_codes, without_empty
from weald._tables.room import LABEL_BYTES, room_to_stream


def fit_table(
    source: Any,
    chosen: TableInput,
    plan: ForestPlan,
    asked: PredictionPlan,
    resources: Resources,
    checkpoint: Checkpoint,
) -> tuple[Findings, ModelData]:
    """`source` is a list of paths, or a table in memory."""
    asked = replace(asked, model="forest")
    with resources.timed("read"):
        if plan.by_samples:
            labelled, table, partitions = _read_partitions(source, chosen, plan, resources)
        else:
            labelled, table = _read_whole(source, chosen, resources)
    cohort, names, notes = replace(labelled.cohort, table=table), table.bins.names, labelled.notes
    folds = draw_folds(cohort, asked, plan) if asked.is_validated else None
    if plan.by_samples:
        settings = plan.settings(len(names), cohort.task, on_genotypes=False)
        checkpoint.open(
            {**plan.identity(settings, "impurity", resources.partitions), **cohort.fingerprints(0)}
        )
        partition_of = partitioning.assign_partitions(
            np.arange(len(cohort.values)), len(partitions), plan.seed
        )
        targets = Targets(cohort, Design.plain(cohort), plan.balance)
        ranking = rank_partitions(
            partitions, partition_of, len(names), targets, settings, resources, checkpoint, plan.min_leaf_size
        )
    else:
        ranking = fit_rows(cohort, plan, resources, checkpoint).ranking
    notes.methods += ["Numbers were put in at most 255 bins, and categories were split as sets."]
    notes.methods += plan.methods(resources.partitions)
    notes.warn(ranking.instability())
    columns = {"feature": pa.array(names, pa.string()), "importance": ranking.importance}
    findings = Findings(
        trait=cohort.trait,
        task=cohort.task,
        samples=labelled.samples,
        observed=cohort.values,
        follow_up=cohort.follow_up,
        ranking=pa.table(columns | ranking.p_and_q(notes)),
        forest=ranking.findings(),
        notes=notes,
    )
    model = ModelData(cohort.trait, cohort.task, ranking.pruned, columns=table.bins)
    predictor, ids = (
        Predictor(model, ranking.out_of_bag),
        Samples(labelled.samples if labelled.has_ids else []),
    )
    return judged(findings, predictor, cohort, ids, folds, (plan, asked), resources, checkpoint)


def _read_whole(source: Any, chosen: TableInput, resources: Resources) -> tuple[Labelled, BinnedTable]:
    if is_frame(source):
        labelled, cells, width = table_input.from_memory(source, chosen)
    else:
        labelled, cells, width = table_input.from_files(source, chosen, resources)
    table = BinnedTable.of(cells, resources.threads, width)
    warn_of_missing_codes(labelled.source, table.bins, cells)
    return labelled, table


def _read_partitions(
    sources: Sequence[Any], chosen: TableInput, plan: ForestPlan, resources: Resources
) -> tuple[Labelled, BinnedTable, list[partitioning.TablePartition]]:
    """The codes stay on disk. In their place the table that is returned has a checksum of each column."""
    if is_frame(sources):
        raise InputError("--partition-by samples reads its table from files, and this one is in memory.")
    (file, roles), engine = table_input.open_table_files(sources, chosen), resources.engine
    file, threads = room_to_stream(file, resources, 1 if engine.remote else engine.workers)
    parts, texts, types = partitioning.read_texts(
        file, roles.named, engine, engine.workers if engine.remote else threads
    )
    survey = partitioning.survey_bytes(len(texts), len(roles.features), len(parts))
    resources.require(len(texts) * LABEL_BYTES + survey, "use fewer rows or columns")
    labelled = table_input.read_label(file, roles, dict(zip(roles.named, texts.columns, strict=True)), chosen)
    roles = without_empty(file, roles, {i for i in roles.features if types[i] == "UNKNOWN"})
    count = partition_count(resources, plan.trees, len(labelled.samples))
    words = frozenset(i for i in roles.features if types[i] == "STRING") if roles.text is None else roles.text
    kept = np.bincount(labelled.kept, minlength=labelled.rows) > 0
    pieces, start = [], 0
    for part, rows in parts:
        first = int(kept[:start].sum())
        pieces.append(partitioning.FilePiece(part, roles.features, words, kept[start : start + rows], first))
        start += rows
    sample, tallies = partitioning.survey(pieces, plan.seed, engine)
    check_categories(file, roles, tallies)
    log_roles(file.name, file.names, roles, sample.is_text)
    bins = replace(Bins.learn(sample, tallies=tallies), width=table_input.width_of(file))
    warn_of_missing_codes(file.name, bins, sample)
    assert resources.scratch is not None
    written, checksums = partitioning.write_partitions(
        pieces, bins, count, plan.seed, resources.scratch, engine
    )
    return labelled, BinnedTable(bins, checksums), written
