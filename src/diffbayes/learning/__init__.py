"""Tables from data, for a given structure."""

from diffbayes.learning.parameters.fitting import fit_tables

__all__ = ["fit_tables"]
