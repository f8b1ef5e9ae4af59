"""Choosing the order of a contraction, from shapes alone."""
