"""The mean and the spread of each cross's progeny, from marker effects and a map (Lehermeier et al. 2017)."""
