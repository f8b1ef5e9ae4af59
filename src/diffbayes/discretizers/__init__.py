"""Cutting numeric columns into intervals."""

from diffbayes.discretizers.transformers import MDLPDiscretizer, QuantileDiscretizer, UniformDiscretizer

__all__ = ["MDLPDiscretizer", "QuantileDiscretizer", "UniformDiscretizer"]
