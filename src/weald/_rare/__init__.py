"""Tests of a gene's rare variants together.

`sets/` says which variants belong together. `scan.py` reads each gene as lists of `carriers.py`, takes their
`scores.py` from the null model, gives those the right `tails.py`, and joins them in `tests.py`.
"""
