"""Files of traits, covariates and IDs, joined to the samples of the genotypes."""
