"""Queries on networks with formulas or regressions: in closed form, on grids, or by sampling."""
