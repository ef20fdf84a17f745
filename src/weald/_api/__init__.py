"""The public functions and classes. Keywords become small records here, and go no further."""
