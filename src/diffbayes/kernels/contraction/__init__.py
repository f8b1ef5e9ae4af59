"""Laying a planned contraction out in memory, and running it."""
