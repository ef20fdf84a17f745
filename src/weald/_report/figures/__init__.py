"""The figures, drawn with Matplotlib. A function gives None where a study has nothing for it to show."""
