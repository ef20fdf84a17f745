"""The figures of a study. A function gives None where a study has nothing for it to show."""
