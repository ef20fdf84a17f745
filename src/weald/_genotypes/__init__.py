"""Any genotype file as chunks of calls."""
