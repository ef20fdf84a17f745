"""The scan of every pair. `job.py` runs it, and `screening.py` is its inner loop."""
