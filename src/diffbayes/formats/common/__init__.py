"""What several formats share: syntax, limits, stand-ins for names, and the model that is being read."""
