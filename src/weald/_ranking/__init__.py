"""All that grows forests for a study, and ranks the features by them."""
