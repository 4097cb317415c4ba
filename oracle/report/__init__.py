"""A run's results, and the forms that they are written in."""
