"""Posteriors and other exact answers."""
