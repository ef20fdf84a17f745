"""From a study's files to a `Cohort` for each trait, and its design matrix."""
