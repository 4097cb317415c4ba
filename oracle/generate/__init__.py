"""Where cases come from: Hypothesis draws the structure, sweeps walk the boundaries, and NumPy fills in the data."""
