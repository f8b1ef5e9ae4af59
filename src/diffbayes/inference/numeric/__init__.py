"""Queries on networks with formulas: in closed form, on grids, or by sampling."""
