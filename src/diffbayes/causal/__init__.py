"""What would happen if something were changed: effects estimated from rows."""

from diffbayes.causal.effects import effect
from diffbayes.causal.result import Effect
from diffbayes.causal.worlds.counterfactuals import Counterfactual, counterfactual

__all__ = ["Counterfactual", "Effect", "counterfactual", "effect"]
