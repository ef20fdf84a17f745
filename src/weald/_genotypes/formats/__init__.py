"""A reader for each genotype format. `registry.py` lists them."""
