"""Dynamic networks with numbers: a Kalman filter where they are linear, and particles elsewhere."""
