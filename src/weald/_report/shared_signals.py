"""The signals that several traits of a run share: those whose credible sets have a variant in common."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from weald._association.loci import SIGNALS
from weald._frames.writing import ESCAPED
from weald._report.formatting import clipped

_SITE = ("variant", "chrom", "pos", "ref", "alt")
_MOST_SHOWN = 200
_COLUMNS = pa.schema(
    [
        *((name, pa.int64() if name == "pos" else pa.string()) for name in (*_SITE, "trait", "locus")),
        ("pip", pa.float64()),
        ("p_joint", pa.float64()),
    ]
)
Site = tuple[str, ...]


def shared_signals(prefixes: Mapping[str, str]) -> pa.Table:
    """A row for each variant that is shared, and each trait's signal that it may be the cause of.

    The results are read from each trait's files, since a resumed run holds no others. An unresolved signal
    counts by its lead. Signals are grouped at the variant that most of them have, and that is likeliest among
    those.
    """
    signals_at: dict[Site, dict[str, tuple[int, str, float, float]]] = defaultdict(dict)
    for trait, prefix in prefixes.items():
        members = iter(_rows(f"{prefix}.sets.tsv"))  # in the order of the loci, whose names may repeat
        for number, lead in enumerate(_rows(f"{prefix}.loci.tsv")):
            if lead.get("status") in SIGNALS:
                for row in [lead, *islice(members, int(lead["variants"]) * (lead["status"] == "resolved"))]:
                    signal = number, lead["variant"], float(row["pip"]), float(lead["p_joint"])
                    signals_at[tuple(map(row.__getitem__, _SITE))][trait] = signal
    taken, rows = set[tuple[str, int]](), []
    for site, signals in sorted(
        signals_at.items(), key=lambda pair: (-len(pair[1]), -sum(own[2] for own in pair[1].values()))
    ):
        keys = {(trait, own[0]) for trait, own in signals.items()}
        if len(keys) > 1 and not keys <= taken:
            taken |= keys
            rows += [(*site[:2], int(site[2]), *site[3:], trait, *own[1:]) for trait, own in signals.items()]
    return pa.Table.from_pylist([dict(zip(_COLUMNS.names, row, strict=True)) for row in rows], _COLUMNS)


def _rows(path: str) -> list[dict[str, str]]:
    if not Path(path).is_file():
        return []
    with open(path, encoding="utf-8", newline="") as file:
        return [
            {name: ESCAPED.sub("", cell) for name, cell in row.items()}
            for row in csv.DictReader(file, delimiter="\t")
        ]


def for_the_page(shared: pa.Table) -> Sequence[tuple[str, str, int, str]]:
    """Each variant's name and place, and its traits: how many, and which."""
    groups: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for row in shared.to_pylist():
        groups[tuple(row[name] for name in _SITE)].append(f"{clipped(row['trait'])} ({row['pip']:.2f})")
    return [
        (clipped(name), f"{clipped(chrom)}:{pos:,}", len(traits), ", ".join(traits))
        for (name, chrom, pos, _, _), traits in list(groups.items())[:_MOST_SHOWN]
    ]
