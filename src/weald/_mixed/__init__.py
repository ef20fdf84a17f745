"""The linear mixed model: heritability, and tests of single variants that hold among relatives."""
