"""The full test of a pair. `interaction.py` makes it, in a `JointModel`."""
