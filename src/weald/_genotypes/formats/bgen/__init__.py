"""BGEN. Start at `source.py`."""
