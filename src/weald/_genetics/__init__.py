"""What genotypes show without a trait: linkage, loci, genes and ancestry."""
