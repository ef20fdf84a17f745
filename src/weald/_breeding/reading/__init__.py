"""The files that only breeding reads: pedigrees, plots, genetic maps and phases."""
