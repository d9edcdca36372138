"""Statistics, and how results are printed and plotted."""
