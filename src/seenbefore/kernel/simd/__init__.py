"""Arithmetic on eight hypotheses at once, and the memory that it works in."""
