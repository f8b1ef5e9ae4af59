"""Netica's DNET files: nature, decision and utility nodes, and constant nodes as notes."""
