"""Graphs from data. Scores, tests and searches are separate parts, on variables numbered from 0."""
