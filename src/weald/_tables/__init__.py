"""A table's columns as the byte codes that trees split on."""
