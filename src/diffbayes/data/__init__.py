"""Frames as coded rows, and what can be counted on those."""
