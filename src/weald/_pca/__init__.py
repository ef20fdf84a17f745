"""Principal components of packed genotypes, and the linkage between variants."""
