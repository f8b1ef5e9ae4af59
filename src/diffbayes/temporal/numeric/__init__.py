"""Dynamic networks with formulas: a Kalman filter where they are linear, and particles elsewhere."""
