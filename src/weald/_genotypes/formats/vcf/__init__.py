"""VCF and BCF. Start at `source.py`."""
