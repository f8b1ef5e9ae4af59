"""Network files: one module a format."""

from diffbayes.formats.libraries import from_pgmpy, from_pyagrum
from diffbayes.formats.networks import load_evidence

__all__ = ["from_pgmpy", "from_pyagrum", "load_evidence"]
