"""Random forests on genotypes and binned columns, grown as an IMRU job."""
