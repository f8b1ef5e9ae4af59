"""Influence diagrams: the best policy, what an observation is worth, and how firm the policy is."""

from diffbayes.decisions.information import value_of_information
from diffbayes.decisions.sensitivity import decision_sensitivity
from diffbayes.decisions.solution import Solution, decide

__all__ = ["Solution", "decide", "decision_sensitivity", "value_of_information"]
