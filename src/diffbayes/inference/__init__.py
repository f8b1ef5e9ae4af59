"""Posteriors and other exact answers."""

from diffbayes.inference.engine import Engine
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.live import LiveCase
from diffbayes.inference.results import Assignment, BatchPosterior, Gradients, Joint, Posterior

__all__ = [
    "Assignment",
    "BatchPosterior",
    "Engine",
    "Evidence",
    "Gradients",
    "Joint",
    "LiveCase",
    "Posterior",
]
