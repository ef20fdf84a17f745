"""Which variants matter: their tests in the null model, and the loci that those point to."""
