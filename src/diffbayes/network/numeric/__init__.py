"""Numeric nodes as small steps, and those as tables over grids. Nothing here contracts."""
