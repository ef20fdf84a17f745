"""The quality of imputation, which imputation programs write into the INFO column of a VCF or a .pvar."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._frames.kinds import convert

KEYS = ("R2", "DR2", "INFO", "INFO_SCORE")  # of Minimac, Beagle, IMPUTE and GLIMPSE, and STITCH
_DECLARED = re.compile(r"^##INFO=<ID=(\w+)", re.MULTILINE)


def declared_keys(header: str) -> list[str]:
    return _DECLARED.findall(header)


def quality_key(declared: Collection[str]) -> str | None:
    return next((key for key in KEYS if key in declared), None)


def quality_text(infos: pa.Array, key: str) -> pa.Array:
    """What follows `key=` in each INFO column, or null."""
    return pc.struct_field(pc.extract_regex(infos, f"(?:^|;){key}=(?P<value>[^;]*)"), 0)


def quality_of(texts: pa.Array, alts: np.ndarray) -> np.ndarray:
    """From each variant's `quality_text`, and the number of its ALT allele in its record, to float32.

    A record has one value, or one for each ALT allele. NaN stands for none.
    """
    lists = pc.split_pattern(texts.fill_null(""), ",")
    starts, counts = lists.offsets.to_numpy()[:-1], pc.list_value_length(lists).to_numpy()
    places = np.where(counts == 1, 0, alts)
    chosen = lists.values.take(pa.array(starts + places, mask=places >= counts))
    return convert(chosen, "FP32", ".").to_numpy(zero_copy_only=False)
