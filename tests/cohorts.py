"""Small cohorts for tests. A matrix of codes has a row for each variant: ALT counts, or 255 for missing."""

from pathlib import Path

import numpy as np

MISSING = 255


def random_codes(variants, samples, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, rng.uniform(0.05, 0.95, (variants, 1)), (variants, samples)).astype(np.uint8)
    codes[rng.random(codes.shape) < missing] = MISSING
    return codes


def sample_ids(count):
    return [f"S{at}" for at in range(count)]


def variant_rows(count, chrom="1"):
    """Tuples of chrom, pos, id, ref and alt."""
    return [(chrom, 1000 * (at + 1), f"v{at}", "A", "G") for at in range(count)]


def write_plink(prefix, codes, samples=None, variants=None, families=None, sexes=None):
    """Write PREFIX.bed, .bim and .fam, and return the path of the .bed."""
    codes = np.asarray(codes, np.uint8)
    samples = samples or sample_ids(codes.shape[1])
    people = zip(families or samples, samples, sexes or [0] * len(samples), strict=True)
    Path(f"{prefix}.fam").write_text("".join(f"{fid}\t{iid}\t0\t0\t{sex}\t-9\n" for fid, iid, sex in people))
    rows = variants or variant_rows(len(codes))
    Path(f"{prefix}.bim").write_text("".join(f"{c}\t{i}\t0\t{p}\t{a}\t{r}\n" for c, p, i, r, a in rows))
    bits = np.array([3, 2, 0, 1], np.uint8)[np.minimum(codes, 3)]
    bits = np.pad(bits, ((0, 0), (0, -codes.shape[1] % 4)))
    packed = bits[:, 0::4] | bits[:, 1::4] << 2 | bits[:, 2::4] << 4 | bits[:, 3::4] << 6
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    return Path(f"{prefix}.bed")


def write_vcf(path, codes, samples=None, variants=None, ploidy=2):
    """Write a VCF, as BGZF if the name ends in .gz, and return its path."""
    codes, path = np.asarray(codes), Path(path)
    rows = variants or variant_rows(len(codes))
    texts = {count: "/".join("0" * (ploidy - count) + "1" * count) for count in range(ploidy + 1)}
    texts[MISSING] = "/".join("." * ploidy)
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={chrom}>" for chrom in dict.fromkeys(row[0] for row in rows)),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join([*columns, *(samples or sample_ids(codes.shape[1]))]),
        *(
            "\t".join([*map(str, row), ".", ".", ".", "GT", *(texts[code] for code in calls)])
            for row, calls in zip(rows, codes.tolist(), strict=True)
        ),
    ]
    text = ("\n".join(lines) + "\n").encode()
    if path.suffix == ".gz":
        import pysam

        with pysam.BGZFile(str(path), "wb") as file:
            file.write(text)
    else:
        path.write_bytes(text)
    return path
