"""Exact inference and classifiers for discrete Bayesian networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from diffbayes import examples
from diffbayes.errors import FormatError, ImpossibleEvidenceError, TooLargeError
from diffbayes.network import BayesNet, MarkovNet

if TYPE_CHECKING:
    from diffbayes.analysis import explain, rank_observations, sensitivity
    from diffbayes.formats import load_evidence
    from diffbayes.inference import Engine
    from diffbayes.learning import fit_tables
    from diffbayes.storage import load, save

__version__ = "0.1.0"

__all__ = [
    "BayesNet",
    "Engine",
    "FormatError",
    "ImpossibleEvidenceError",
    "MarkovNet",
    "TooLargeError",
    "examples",
    "explain",
    "fit_tables",
    "load",
    "load_evidence",
    "rank_observations",
    "save",
    "sensitivity",
]

# Imported on first use: Numba, pandas and scikit-learn each take longer to load than most queries to answer.
_HOMES = {
    "Engine": "inference",
    "explain": "analysis",
    "fit_tables": "learning",
    "load": "storage",
    "load_evidence": "formats",
    "rank_observations": "analysis",
    "save": "storage",
    "sensitivity": "analysis",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'diffbayes' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"diffbayes.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
