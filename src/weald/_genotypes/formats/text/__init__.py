"""Genotypes as tables of text: HapMap (`hapmap.py`), PLINK's PED (`ped.py`) and numbers (`matrix.py`).

The first two hold letters, which `letters.py` turns into calls. A file with a row for each sample goes
through `transposing.py`.
"""
