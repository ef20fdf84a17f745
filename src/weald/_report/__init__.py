"""What a study shows its user: the HTML page, and the last lines in the terminal."""
