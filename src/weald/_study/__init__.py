"""A study from end to end: join samples, adjust, fit, test, gather loci, write the files."""
