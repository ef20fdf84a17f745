"""The full test of a pair. `interaction.py` makes it, in the null model of `model.py`."""
