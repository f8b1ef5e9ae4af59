"""The analyses on networks with numeric nodes. Their queries have no derivatives, so each asks a few."""
