"""Inference on networks of regressions and tables, for many rows at once.

Each row's unknowns fall into parts that share no family. A few states are enumerated. Numbers are integrated
by importance sampling on fixed, evenly spread points, which for one number is a sum along its axis.
"""
