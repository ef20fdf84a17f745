"""A study of pairs: all of them in `study.py`, and those of a fit's top loci in `top_loci.py`."""
