"""Parsing delimited text.

`layout.py` settles how a file is laid out from its first lines. The rest is cut into blocks of whole
rows, and each block goes to pyarrow's parser. Only a block that pyarrow rejects, or might have
misread, is split again in Python, which is also where errors get their line and column.
"""
