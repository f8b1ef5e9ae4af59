"""Bounds, estimates and searches for products that are too wide to sum or maximise exactly."""
