"""Intervals on the answers of a learned network, by the delta method (Van Allen and others, 2008).

An answer's derivative by a parameter is its posterior covariance with that parameter's score. The rows that
the network learned from say how far each parameter may be off.
"""
