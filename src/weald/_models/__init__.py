"""A fitted model: what it holds, its file, and its predictions for new samples."""
