"""Dynamic Bayesian networks: one slice of variables, repeated over time."""

from diffbayes.temporal.dynamic import DynamicNet
from diffbayes.temporal.filtering import Filter

__all__ = ["DynamicNet", "Filter"]
