"""Dynamic Bayesian networks: one slice of variables, repeated over time."""

from diffbayes.temporal.dynamic import DynamicNet

__all__ = ["DynamicNet"]
