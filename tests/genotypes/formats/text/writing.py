"""Small HapMap, PED and numeric files, and genotypes as plain values."""

import numpy as np

COLUMNS = [
    "rs#",
    "alleles",
    "chrom",
    "pos",
    "strand",
    "assembly#",
    "center",
    "protLSID",
    "assayLSID",
    "panelLSID",
    "QCcode",
]


def text_of(rows, delimiter="\t", quote="", end="\n"):
    return "".join(delimiter.join(f"{quote}{cell}{quote}" for cell in row) + end for row in rows)


def hapmap_rows(markers):
    """`markers` pairs each one's `alleles` with its calls."""
    header = [*COLUMNS, *(f"S{at}" for at in range(len(markers[0][1])))]
    return [
        header,
        *(
            [f"v{at}", alleles, 1, 1000 * (at + 1), "+", *["NA"] * 6, *calls]
            for at, (alleles, calls) in enumerate(markers)
        ),
    ]


def as_letters(codes, calls=("AA", "AG", "GG", "NN")):
    return [[calls[min(code, 3)] for code in row] for row in np.asarray(codes).tolist()]


def write_ped(save, calls, delimiter=" ", name="a"):
    """`calls` has a row for each variant, of cells such as `A G`."""
    save(text_of([1, f"v{at}", 0, 1000 * (at + 1)] for at in range(len(calls))), f"{name}.map")
    rows = (
        [f"S{at}", f"S{at}", 0, 0, 1 + at % 2, at, *own] for at, own in enumerate(zip(*calls, strict=True))
    )
    return save(text_of(rows, delimiter), f"{name}.ped")


def matrix_rows(values, by_marker=False, corner="taxa"):
    """`values` has a row for each variant."""
    rows = [
        [corner, *(f"S{at}" for at in range(len(values[0])))],
        *([f"v{at}", *row] for at, row in enumerate(values)),
    ]
    return rows if by_marker else list(zip(*rows, strict=True))


def plain(genotypes):
    """For each variant: `ID REF ALT`, and its counts with None for missing."""
    rows = np.round(genotypes.to_numpy().T.astype(float), 2).tolist()
    return [
        ("{id} {ref} {alt}".format(**site), [None if value != value else value for value in row])
        for site, row in zip(genotypes.variants.to_pylist(), rows, strict=True)
    ]
