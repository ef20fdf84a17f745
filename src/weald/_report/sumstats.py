"""Summary statistics in GWAS-SSF, the GWAS Catalog's format, compressed and indexed for tabix."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._frames.writing import write_tsv
from weald._genotypes.joining import file_order
from weald._genotypes.regions import contigs_of, plain_contig

_HUMAN_NUMBERS = {"X": "23", "Y": "24", "MT": "25"}
_LONGEST_FOR_TBI = 2**29


def genome_order(variants: pa.Table) -> np.ndarray:
    """Rows by chromosome, with 2 before 10, and by position."""
    contigs = pa.array(sorted(contigs_of(variants), key=lambda name: file_order(name, 0, "")), pa.string())
    return np.lexsort((variants["pos"].to_numpy(), pc.index_in(variants["chrom"], contigs).to_numpy()))


def write_sumstats(path: Path, variants: pa.Table) -> None:
    """`variants` has the columns of `assoc.tsv`. Those without an effect are left out."""
    import pysam

    kept = variants.select(
        ["variant", "chrom", "pos", "ref", "alt", "beta", "se", "alt_freq", "p_additive", "n"]
    )
    kept = kept.filter(pc.is_valid(kept["beta"]))
    kept = kept.set_column(1, "chrom", _chromosomes(kept))
    kept = kept.take(genome_order(kept))
    names = {
        "chromosome": "chrom",
        "base_pair_location": "pos",
        "effect_allele": "alt",
        "other_allele": "ref",
    }
    names |= {
        "beta": "beta",
        "standard_error": "se",
        "effect_allele_frequency": "alt_freq",
        "p_value": "p_additive",
    }
    columns = {ours: kept[theirs] for ours, theirs in names.items()}
    parts = (kept["chrom"], kept["pos"].cast(pa.string()), kept["ref"], kept["alt"])
    columns["rsid"] = pc.if_else(
        pc.match_substring_regex(kept["variant"], "^rs[0-9]+$"), kept["variant"], "#NA"
    )
    columns |= {
        "variant_id": pc.binary_join_element_wise(*parts, "_"),
        "ref_allele": pa.repeat("OA", len(kept)),
    }
    plain = path.with_suffix("")
    write_tsv(plain, pa.table(columns | {"n": kept["n"], "variant": kept["variant"]}))
    is_long = kept["pos"].to_numpy().max(initial=0) >= _LONGEST_FOR_TBI
    verbosity = pysam.set_verbosity(0)  # htslib would warn of each position 0, in a cohort with no map
    try:
        pysam.tabix_index(str(plain), seq_col=0, start_col=1, end_col=1, line_skip=1, csi=bool(is_long))
    finally:
        pysam.set_verbosity(verbosity)


def _chromosomes(variants: pa.Table) -> pa.ChunkedArray:
    """The format numbers them, with 23 to 25 for a human's X, Y and MT. Any other name stays as it is."""
    contigs = contigs_of(variants)
    plain = [plain_contig(name) for name in contigs]
    numbers = _HUMAN_NUMBERS if not set(_HUMAN_NUMBERS.values()) & set(plain) else {}
    names = [
        numbers.get(bare, bare if bare.isdigit() else name) for name, bare in zip(contigs, plain, strict=True)
    ]
    return pa.array(names, pa.string()).take(pc.index_in(variants["chrom"], pa.array(contigs, pa.string())))
