"""The loops of structure search and of discretization."""
