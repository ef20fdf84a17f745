"""Products with the calls, and the linear algebra that the models share."""
