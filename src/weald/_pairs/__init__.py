"""Interactions between pairs of variants: a scan of every pair, and a full test of the best."""
