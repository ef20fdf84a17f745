"""Summary statistics for others: in the GWAS Catalog's GWAS-SSF, and under PLINK's names for the columns."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._frames.writing import write_tsv
from weald._genotypes.contig_names import HUMAN_AUTOSOMES, Kind, number_of
from weald._genotypes.joining import file_order
from weald._genotypes.regions import contigs_of
from weald._inputs import assembly
from weald._study.findings import Findings
from weald._version import __version__

_NUMBERS = {Kind.X: 23, Kind.PAR: 23, Kind.Y: 24, Kind.MT: 25}
_LONGEST_FOR_TBI = 2**29
_SSF_COLUMNS = {
    "chromosome": "chrom",
    "base_pair_location": "pos",
    "effect_allele": "alt",
    "other_allele": "ref",
    "beta": "beta",
    "standard_error": "se",
    "effect_allele_frequency": "alt_freq",
    "p_value": "p_additive",
}
_PLINK_COLUMNS = {"CHR": "chrom", "SNP": "variant", "BP": "pos", "A1": "alt", "A2": "ref", "FRQ": "alt_freq"}
_PLINK_COLUMNS |= {"BETA": "beta", "SE": "se", "P": "p_additive", "NMISS": "n"}


def genome_order(variants: pa.Table) -> np.ndarray:
    """Rows by chromosome, with 2 before 10, and by position."""
    contigs = pa.array(sorted(contigs_of(variants), key=lambda name: file_order(name, 0, "")), pa.string())
    return np.lexsort((variants["pos"].to_numpy(), pc.index_in(variants["chrom"], contigs).to_numpy()))


def write_sumstats(place: Callable[[str], Path], findings: Findings) -> None:
    """`place` gives the path for a suffix. Variants without an effect are left out."""
    assert findings.notes.chromosomes is not None
    tested = findings.ranking.select(list(_PLINK_COLUMNS.values())).drop_null()
    write_tsv(place("plink.tsv"), tested.take(genome_order(tested)).rename_columns(list(_PLINK_COLUMNS)))
    kept, path = _as_the_catalog_takes(tested, findings.notes.chromosomes.kinds), place("ssf.tsv.gz")
    _write_ssf(path, kept.take(genome_order(kept)))
    entries = _metadata(path, findings)
    if len(kept) < len(tested):
        entries["author_notes"] = (
            f"{len(tested) - len(kept):,} variants are left out, since the format has no code for their "
            "contig or alleles."
        )
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in entries.items()]  # JSON is YAML too
    place("ssf.tsv.gz-meta.yaml").write_text(f"date_metadata_last_modified: {date.today()}\n{''.join(lines)}")


def _as_the_catalog_takes(variants: pa.Table, kinds: Mapping[str, Kind]) -> pa.Table:
    """The format is for people: its chromosomes are 1 to 25, and its alleles are bases.

    The few variants that do not fit are left out. Another species' names, or alleles such as A and B, stay.
    """
    autosomes = {name: number_of(name) or 0 for name, kind in kinds.items() if kind is Kind.AUTOSOME}
    last = max(autosomes.values(), default=0)
    is_x_unseen = last == 23 and all(map(set(autosomes.values()).__contains__, range(1, 23)))  # in women
    is_human = last == HUMAN_AUTOSOMES or is_x_unseen
    numbered = _NUMBERS if last <= HUMAN_AUTOSOMES or is_human else {}
    numbers = {name: numbered.get(kind) or number_of(name) for name, kind in kinds.items()}
    names = pa.array([str(number or name) for name, number in numbers.items()], pa.string())
    contig = pc.index_in(variants["chrom"], pa.array(list(kinds), pa.string()))
    is_placed = np.array([bool(number) or not is_human for number in numbers.values()])[contig.to_numpy()]
    alleles = pc.binary_join_element_wise(variants["ref"], variants["alt"], " ")
    has_bases = pc.match_substring_regex(alleles, "(?i)^[ACGT]+ [ACGT]+$").to_numpy()
    renamed = variants.set_column(variants.column_names.index("chrom"), "chrom", names.take(contig))
    return renamed.filter(is_placed & (has_bases | (2 * has_bases.sum() <= len(has_bases))))


def _write_ssf(path: Path, variants: pa.Table) -> None:
    import pysam

    columns = {ours: variants[theirs] for ours, theirs in _SSF_COLUMNS.items()} | {"p_value": _p(variants)}
    name, position = variants["variant"], variants["pos"]
    parts = (variants["chrom"], position.cast(pa.string()), variants["ref"], variants["alt"])
    columns |= {
        "rsid": pc.if_else(pc.match_substring_regex(name, "^rs[0-9]+$"), name, "#NA"),
        "variant_id": pc.binary_join_element_wise(*parts, "_"),
        "ref_allele": pa.repeat("OA", len(variants)),
    }
    plain = path.with_suffix("")
    write_tsv(plain, pa.table(columns | {"n": variants["n"], "variant": name}))
    is_long = position.to_numpy().max(initial=0) >= _LONGEST_FOR_TBI
    verbosity = pysam.set_verbosity(0)  # htslib would warn of each position 0, in a cohort with no map
    try:
        pysam.tabix_index(str(plain), seq_col=0, start_col=1, end_col=1, line_skip=1, csi=bool(is_long))
    finally:
        pysam.set_verbosity(verbosity)


def _p(variants: pa.Table) -> Any:
    """The Catalog refuses a p of 0. One that is too small for a float is written from the normal tail."""
    p = variants["p_additive"]
    if not (is_zero := p.to_numpy() == 0).any():
        return p
    texts = []
    for row in variants.filter(is_zero).to_pylist():
        z = max(abs(row["beta"]) / (row["se"] or 1e-9), 38)
        power, rest = divmod(-z * z / 2 / math.log(10) - math.log10(z * math.sqrt(math.pi / 2)), 1)
        texts.append(f"{10**rest:.2f}e{power:.0f}")
    return pc.replace_with_mask(p.cast(pa.string()).combine_chunks(), pa.array(is_zero), pa.array(texts))


def _metadata(path: Path, findings: Findings) -> dict[str, Any]:
    """What Weald knows. NR, for not reported, is the format's own word."""
    assert findings.notes.chromosomes is not None
    samples: dict[str, Any] = {"sample_size": len(findings.observed)}
    if findings.task.classes == 2:
        cases = int(np.count_nonzero(findings.observed))
        samples |= {"case_control_study": True, "case_count": cases}
        samples["control_count"] = len(findings.observed) - cases
    sexes = tuple(np.unique(findings.notes.chromosomes.sexes).tolist())
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    components = [f"PC{number}" for number in range(1, findings.pcs + 1)]
    entries = {
        "trait_description": [findings.trait],
        "genome_assembly": findings.notes.details.get(assembly.KEY, "NR"),
        "coordinate_system": "1-based",
        "samples": [samples],
        "sex": "combined" if sexes[-2:] == (1, 2) else {(1,): "M", (2,): "F"}.get(sexes, "NR"),
        "data_file_name": path.name,
        "file_type": "GWAS-SSF v1.0",
        "data_file_md5sum": md5,
        "analysis_software": f"Weald {__version__}",
        "adjusted_covariates": [*findings.covariates, *findings.condition, *components] or None,
        "minor_allele_freq_lower_limit": findings.notes.settings.get("maf"),
        "is_harmonised": False,
        "is_sorted": True,
    }
    return {key: value for key, value in entries.items() if value is not None}
