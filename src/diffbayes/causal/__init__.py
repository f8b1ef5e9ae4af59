"""What would happen if something were changed: effects estimated from rows."""

from diffbayes.causal.effects import effect
from diffbayes.causal.result import Effect

__all__ = ["Effect", "effect"]
