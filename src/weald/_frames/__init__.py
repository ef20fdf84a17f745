"""Any delimited text, as typed Arrow columns.

`open_table` settles how a file is laid out from its first lines. The rest is cut into blocks of whole
rows, and each block goes to pyarrow's parser. Only a block that pyarrow rejects, or might have
misread, is split again in Python, which is also where errors get their line and column.
"""

from weald._frames.frame import Frame, read_frame
from weald._frames.kinds import ARROW_TYPES
from weald._frames.schema import detect_schema, detect_types
from weald._frames.table_file import Batch, TableFile, open_table
from weald._frames.writing import write_tsv

__all__ = [
    "ARROW_TYPES",
    "Batch",
    "Frame",
    "TableFile",
    "detect_schema",
    "detect_types",
    "open_table",
    "read_frame",
    "write_tsv",
]
