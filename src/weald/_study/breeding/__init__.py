"""The studies behind `weald blup` and `weald crosses`."""
