"""Networks from data."""

from diffbayes.learning.parameters.fitting import fit_tables

__all__ = ["fit_tables"]
