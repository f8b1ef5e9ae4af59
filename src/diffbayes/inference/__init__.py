"""The engine, its evidence and its answers."""

from diffbayes.inference.derivatives import Gradients
from diffbayes.inference.engine import Engine
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.joint import Joint
from diffbayes.inference.live import LiveCase
from diffbayes.inference.most_probable import Assignment
from diffbayes.inference.results import BatchPosterior, Posterior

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
