"""Drawing, with no knowledge of genetics.

`axes.py` turns data into a figure's `marks.py`, which `svg.py` writes for the page. Matplotlib takes ten
times as long and shares its settings among threads, so it only paints the same marks as PDF or PNG
(`painting.py`).
"""
