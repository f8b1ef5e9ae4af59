"""Choosing cut points for a numeric column."""
