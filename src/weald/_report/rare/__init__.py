"""The report of `weald rare`."""
