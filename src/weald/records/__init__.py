"""Readers and writers for genomics files and their TFRecord form.

Names are imported on first use, so that a run that needs only a region's parser loads neither htslib nor
protobuf.
"""

from importlib import import_module
from typing import Any

_NAMES_BY_MODULE = {
    "_reader": "Reader",
    "_writer": "Writer",
    "_dispatch": "DispatchingReader DispatchingWriter",
    "_tfrecord.files": "TFRecordReader TFRecordWriter",
    "_vcf.reader": "VcfReader",
    "_vcf.writer": "VcfWriter",
    "_sam.reader": "SamReader ReadRequirements",
    "_sam.writer": "SamWriter",
    "_text.fasta": "FastaReader FastaWriter",
    "_text.fastq": "FastqReader FastqWriter",
    "_text.bed": "BedReader BedWriter BedGraphReader BedGraphWriter",
    "_text.gff": "GffReader GffWriter",
    "_in_memory": "InMemoryVcfReader InMemorySamReader InMemoryFastaReader",
    "_formats": "open_reader",
    "_convert": "convert",
    "_indexing": "build_index",
    "_messages": """Range Position ContigInfo Struct ListValue Value Variant VariantCall VcfHeader
        VcfFilterInfo VcfInfo VcfFormatInfo VcfStructuredExtra VcfExtra Read LinearAlignment CigarUnit
        SamHeader ReadGroup Program FastqRecord FastaRecord FastaHeader BedRecord BedHeader BedGraphRecord
        GffRecord GffHeader Example Features Feature BytesList FloatList Int64List""",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
