"""Statistics on plain arrays: adjusting for covariates, shuffles, and p-values."""
