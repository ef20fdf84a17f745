"""What one run of `null` or `assoc` stores for another: null models, and parts of a scan."""
