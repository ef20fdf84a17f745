"""The phases that a VCF states, which `Genotypes` do not keep."""

import re
from collections.abc import Sequence

import numpy as np

from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import expanded
from weald._opening import explained, open_text

_TRIED = 200  # records, after which a file without any phase is left


def stated_phases(paths: Sequence[str], genotypes: Genotypes, rows: np.ndarray) -> np.ndarray | None:
    """[rows, samples]: 1 where ALT is on the first haplotype alone, -1 on the second, and else 0.

    Only whole chromosomes' phases count, and not those within the phase sets of reads.
    """
    variants, found = genotypes.variants.take(rows), None
    for path in (
        each for given in paths for each in expanded(given) if re.search(r"(?i)\.vcf(\.\w+)?$", each)
    ):
        keys = zip(*(variants[name].to_pylist() for name in ("chrom", "pos", "ref", "alt")), strict=True)
        wanted = {(chrom, str(pos), ref, alt): at for at, (chrom, pos, ref, alt) in enumerate(keys)}
        with explained(path), open_text(path) as file:
            header = (
                next((line for line in file if line.startswith("#CHROM")), "").rstrip("\r\n").split("\t")[9:]
            )
            place = {name: at for at, name in enumerate(header)}
            if not place.keys() >= set(genotypes.samples.ids):
                continue
            columns, is_phased = np.array([place[name] for name in genotypes.samples.ids]), False
            for number, line in enumerate(file):
                fields = line.split("\t", 9)
                if len(fields) < 10 or "|" not in fields[9] or "PS" in fields[8].split(":"):
                    if number >= _TRIED and not is_phased:
                        break
                    continue
                is_phased = True
                if (at := wanted.get((fields[0], fields[1], fields[3], fields[4]))) is not None:
                    text = np.frombuffer(f"\t{fields[9]}   ".encode(), np.uint8)
                    starts = np.flatnonzero(text == ord("\t")).take(columns, mode="clip")
                    first, mark, second = (text[starts + step] for step in (1, 2, 3))
                    found = np.zeros((len(rows), len(genotypes)), np.int8) if found is None else found
                    found[at] = ((first == ord("1")).astype(np.int8) - (second == ord("1"))) * (
                        mark == ord("|")
                    )
    return found
