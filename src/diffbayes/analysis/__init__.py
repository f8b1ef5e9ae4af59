"""Why an answer holds, how fragile it is, and what to observe next."""

from diffbayes.analysis.explanation import explain
from diffbayes.analysis.information import rank_observations
from diffbayes.analysis.parameters import sensitivity
from diffbayes.analysis.validation import validate

__all__ = ["explain", "rank_observations", "sensitivity", "validate"]
