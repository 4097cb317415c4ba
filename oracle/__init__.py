"""Checks a tensor kernel against the reference, bit for bit."""
