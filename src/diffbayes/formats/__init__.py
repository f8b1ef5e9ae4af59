"""Network files: one module a format."""

from diffbayes.formats.networks import load_evidence

__all__ = ["load_evidence"]
