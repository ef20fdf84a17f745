"""The reports of breeding values and of crosses."""
