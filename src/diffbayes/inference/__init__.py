"""Posteriors and other exact answers."""

from diffbayes.inference.engine import Engine
from diffbayes.inference.results import Assignment, BatchPosterior, Gradients, Posterior

__all__ = ["Assignment", "BatchPosterior", "Engine", "Gradients", "Posterior"]
