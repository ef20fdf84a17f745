"""The report of `weald pairs`. Its table and its pictures of cells also serve the report of a fit."""
