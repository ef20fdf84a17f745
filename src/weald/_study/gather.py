"""The study behind `weald gather`: join the parts that runs of `assoc --null` have left."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._association.plan import TestPlan
from weald._errors import InputError, a_few, flag
from weald._files import StrPath
from weald._genetics.genes import Genes
from weald._genotypes.joining import file_order
from weald._genotypes.regions import contigs_of, plain_contig
from weald._genotypes.source import OUTSIDE_REGION
from weald._inputs import assembly
from weald._log import log
from weald._study.findings import Findings
from weald._study.loci import Tables
from weald._study.saved.parts import SUFFIX, Part, load_part
from weald._study.trait_runs import file_names
from weald.records._regions import parse_regions

_ENDINGS = (".part", ".summary.json", ".assoc.tsv", ".log", ".html")
_ALIKE = ("coverage", "permutations", "seed")
_OR_PARTIAL = "To join what there is, add --partial."


def prefix_of(given: StrPath) -> str:
    """A shell's pattern is easier to write for one of a run's files than for its prefix."""
    name = os.fspath(given)
    ending = next((each for each in _ENDINGS if name.endswith(each) and os.path.isfile(name)), "")
    return name.removesuffix(ending)


def find_parts(prefixes: Sequence[str]) -> dict[str, list[str]]:
    """Each trait's files."""
    found: dict[str, list[str]] = {}
    for prefix in prefixes:
        for trait, start in _traits_of(prefix).items():
            if not os.path.isfile(path := f"{start}.{SUFFIX}"):
                raise InputError(
                    f"{prefix}: there is no {path}, so that run was not of `weald assoc --null`. Only runs "
                    "that share a null model can be joined."
                )
            if any(os.path.samefile(path, other) for other in found.setdefault(trait, [])):
                raise InputError(f"{prefix}: this run is given twice. Give it once.")
            found[trait].append(path)
    return found


def _traits_of(prefix: str) -> dict[str, str]:
    """Each with the start of its files' names."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        summary = json.loads(Path(f"{prefix}.summary.json").read_bytes())
        if "traits" not in summary:
            return {summary["trait"]: prefix}
        names = [each["trait"] for each in summary["traits"]]
        failed = [each["trait"] for each in summary["traits"] if each["status"] != "done"]
        if failed:
            log.warning("%s: that run failed for %s.", prefix, a_few(failed))
        starts = zip(names, file_names(names), strict=True)
        return {name: f"{prefix}.{own}" for name, own in starts if name not in failed}
    raise InputError(
        f"{prefix}: no finished run has this prefix, since {prefix}.summary.json is missing or damaged. "
        "Give the --out of each run of `weald assoc --null`, and run again any that failed."
    )


def gathered(
    paths: Sequence[str], is_partial: bool, genes: Callable[[Sequence[str]], Genes] | None
) -> Findings:
    """One trait's findings. Unless it `is_partial`, the parts must cover the genome.

    `genes` gives those on some contigs, if they are to be named afresh.
    """
    parts = {path: load_part(path) for path in paths}
    parts = dict(sorted(parts.items(), key=lambda pair: _start(pair[1], pair[0])))
    _require_alike(parts, _ALIKE + ("genes",) * (genes is None))
    tables = Tables.joined([part.tables for part in parts.values()])
    _refuse_repeats(parts, tables.variants)
    if not is_partial:
        _require_all(list(parts.values()), tables.variants)
    if genes is not None:
        tables = _with_genes(tables, genes(tuple(contigs_of(tables.variants))))
    first, *_ = all_notes = [part.described.notes for part in parts.values()]
    counts = Counter[str]()
    for part in parts.values():
        for count, phrase in part.described.notes.filtered[: part.own_counts]:
            counts[phrase] += count
    del counts[OUTSIDE_REGION]
    leading = next(iter(parts.values()))
    details = {key: x for notes in all_notes for key, x in notes.details.items() if key == assembly.KEY}
    details |= {key: x for key, x in first.details.items() if key != "run_digest"}
    files = dict.fromkeys(notes.inputs["Genotypes"] for notes in all_notes)
    assert first.chromosomes is not None
    kinds = {
        name: kind
        for notes in all_notes
        if notes.chromosomes
        for name, kind in notes.chromosomes.kinds.items()
    }
    notes = replace(
        first,
        inputs={**first.inputs, "Genotypes": ", ".join(files)},
        filtered=[(count, phrase) for phrase, count in counts.items()] + first.filtered[leading.own_counts :],
        methods=list(dict.fromkeys(each for notes in all_notes for each in notes.methods)),
        settings={
            key: x if all(own.settings.get(key) == x for own in all_notes) else None
            for key, x in first.settings.items()
        },
        details=details | {"parts": len(parts)},
        chromosomes=replace(first.chromosomes, kinds=kinds),
    )
    testing = TestPlan(**{name: first.settings[name] for name in ("coverage", "locus_kb", "locus_r2")})
    return tables.added_to(replace(leading.described, notes=notes), testing)


def _with_genes(tables: Tables, genes: Genes) -> Tables:
    loci, views = tables.loci.select([name for name in tables.loci.column_names if name != "genes"]), []
    for view in tables.views:
        places = tables.variants["pos"].take(view.variants).to_numpy()
        chrom = tables.variants["chrom"][view.lead].as_py()
        views.append(replace(view, genes=genes.between(chrom, places.min(), places.max())))
    named = loci.add_column(loci.column_names.index("q") + 1, "genes", genes.at(loci))
    return replace(tables, loci=named, views=views)


def _start(part: Part, path: str) -> tuple[object, ...]:
    variants = part.tables.variants
    return file_order(variants["chrom"][0].as_py(), variants["pos"][0].as_py(), path)


def _require_alike(parts: dict[str, Part], settings: Sequence[str]) -> None:
    (first_path, first), *others = parts.items()
    for path, part in others:
        if part.digest != first.digest:
            raise InputError(
                f"{first_path} and {path} were tested against different null models of "
                f"{first.described.trait!r}. "
                "Run them again with one --null."
            )
        for name in settings:
            one, other = (each.described.notes.settings.get(name) for each in (first, part))
            if (one is None) != (other is None) if name == "genes" else one != other:
                raise InputError(
                    f"{first_path} had {flag(name)} {one}, and {path} had {other}. Run them again with the "
                    "same."
                )


def _refuse_repeats(parts: dict[str, Part], variants: pa.Table) -> None:
    """A file may itself have two records of one site, so only those in different parts count."""
    owners = np.arange(len(parts)).repeat([len(part.tables.variants) for part in parts.values()])
    contigs = contigs_of(variants)
    plain = np.unique(list(map(plain_contig, contigs)), return_inverse=True)[1]
    contig = plain[pc.index_in(variants["chrom"], pa.array(contigs)).to_numpy()]
    places = contig.astype(np.int64) << 40 | variants["pos"].to_numpy()
    order = np.argsort(places, kind="stable")
    is_shared = (np.diff(places[order]) == 0) & (np.diff(owners[order]) != 0)
    seen: dict[tuple[object, ...], int] = {}
    suspects = np.flatnonzero(np.isin(places, places[order][1:][is_shared]))[:100_000]
    for row, site in zip(suspects.tolist(), variants.take(suspects).to_pylist(), strict=True):
        key = places[row], site["ref"], site["alt"], site["pos"] or site["variant"]
        if (owner := seen.setdefault(key, owners[row])) != owners[row]:
            one, other = (list(parts)[at] for at in (owner, owners[row]))
            raise InputError(
                f"{one} and {other} both have {site['variant']}, at {site['chrom']}:{site['pos']}. Give each "
                "run once, and let no two regions overlap."
            )


def _require_all(parts: Sequence[Part], variants: pa.Table) -> None:
    """Regions of one file must add up to it. Separate files must add up to the null model's chromosomes."""
    by_file: dict[str, list[Part]] = {}
    for part in parts:
        by_file.setdefault(part.described.notes.inputs["Genotypes"], []).append(part)
    trait = parts[0].described.trait
    absent = sorted(
        set(parts[0].contigs) - set(map(plain_contig, contigs_of(variants))),
        key=lambda name: file_order(name, 0, ""),
    )
    for name, own in by_file.items():
        if (lacking := own[0].variants + own[0].outside - sum(part.variants for part in own)) > 0:
            none = f" None is on chromosome {a_few(absent)}." * bool(absent)
            raise InputError(
                f"A part of {trait!r} is missing: no run tested {lacking:,} of the variants of "
                f"{name}.{none} {_OR_PARTIAL}"
            )
        if not own[0].outside and (gap := _gap(own)):  # an index has spared reading the rest of the file
            raise InputError(f"A part of {trait!r} is missing: no run tested {gap} of {name}. {_OR_PARTIAL}")
    is_one_file = len(by_file) == 1 and parts[0].outside and len(contigs_of(variants)) > 1
    if absent and not is_one_file:
        raise InputError(
            f"A part of {trait!r} is missing: no run tested chromosome {a_few(absent)}, which the null "
            f"model has. {_OR_PARTIAL}"
        )


def _gap(parts: Sequence[Part]) -> str | None:
    """The first stretch of a contig that lies before one of the parts' regions, and in none."""
    texts = [part.described.notes.settings.get("region") for part in parts]
    reached: dict[str, int] = {}
    regions = [region for text in texts if text for region in parse_regions(text)]
    for region in sorted(regions, key=lambda own: own.start) if all(texts) else ():
        if region.start > (end := reached.get(name := region.reference_name, 0)):
            return f"{name}:{end + 1}-{region.start}"
        reached[name] = max(end, region.end)
    return None
