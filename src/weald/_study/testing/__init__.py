"""Which variants matter: the mixed model's tests, the forest's, and the loci that they point to."""
