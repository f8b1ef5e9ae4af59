"""Directed acyclic graphs with their undecided arcs: order, separation, equivalence and adjustment."""
