"""What predicts, beside the plain forest, and how well it does."""
