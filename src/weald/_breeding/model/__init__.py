"""The mixed model of a trial: its records, REML, and the values with their errors."""
