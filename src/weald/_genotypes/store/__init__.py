"""Weald's own format for parsed genotypes."""
