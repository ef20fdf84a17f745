"""Which assembly of the human genome a cohort's positions are on."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from weald._errors import InputError
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import expanded
from weald._opening import content_head

KEY = "genome_assembly"
"""Its entry in a summary."""
_ASSEMBLIES = {b"247249719": "NCBI36", b"249250621": "GRCh37", b"248956422": "GRCh38"}
"""By the length of chromosome 1."""


def stated_assembly(inputs: Sequence[StrPath] | Genotypes) -> dict[str, str]:
    """The summary's entry, if the header of the first file, a VCF or BCF, shows it."""
    paths = inputs.files if isinstance(inputs, Genotypes) else expanded(os.fspath(inputs[0]))
    for path in filter(os.path.isfile, paths[:1]):
        with suppress(InputError, OSError):
            for length in re.findall(rb"##contig=<[^>]*\blength=(\d+)", content_head(path, 1 << 16)):
                if length in _ASSEMBLIES:
                    return {KEY: _ASSEMBLIES[length]}
    return {}
