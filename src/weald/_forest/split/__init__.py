"""Finding the best split of each open node."""
