"""Breeding values and crosses.

A *column* is a trait in an environment, and a *cell* an individual in a column. A record of a cell is

    y = fixed effects + additive value + the individual's own effect + the plot's error.

Each random part has a covariance between the columns, and these are stacked in that order as `covariances`.
Additive values also covary between individuals, by their relationship K. Where no cell has two records, the
last two parts are one. V is the records' covariance, and P its inverse with the fixed effects taken out.
"""
