"""Which variants are tested together: from REGENIE's files, a VCF's annotations, or a file of genes."""
