"""VCF and BCF as `Variant` records."""
