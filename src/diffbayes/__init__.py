"""Exact inference and classifiers for discrete Bayesian networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from diffbayes import examples
from diffbayes.errors import FormatError, ImpossibleEvidenceError, TooLargeError, UnseenValueWarning
from diffbayes.network import (
    DAG,
    Annotation,
    Annotations,
    BayesNet,
    InfluenceDiagram,
    Intervals,
    MarkovNet,
    NetworkBuilder,
    noisy_max,
    noisy_or,
)

if TYPE_CHECKING:
    from diffbayes.analysis import explain, rank_observations, sensitivity, validate
    from diffbayes.decisions import decide, decision_sensitivity, value_of_information
    from diffbayes.formats import from_pgmpy, from_pyagrum, load_evidence
    from diffbayes.inference import Engine
    from diffbayes.learning import (
        arc_strength,
        averaged_structure,
        compare,
        fit_tables,
        learn_network,
        learn_structure,
        score_structure,
        update_tables,
    )
    from diffbayes.storage import load, save
    from diffbayes.temporal import DynamicNet

__version__ = "0.1.0"

__all__ = [
    "DAG",
    "Annotation",
    "Annotations",
    "BayesNet",
    "DynamicNet",
    "Engine",
    "FormatError",
    "ImpossibleEvidenceError",
    "InfluenceDiagram",
    "Intervals",
    "MarkovNet",
    "NetworkBuilder",
    "TooLargeError",
    "UnseenValueWarning",
    "arc_strength",
    "averaged_structure",
    "compare",
    "decide",
    "decision_sensitivity",
    "examples",
    "explain",
    "fit_tables",
    "from_pgmpy",
    "from_pyagrum",
    "learn_network",
    "learn_structure",
    "load",
    "load_evidence",
    "noisy_max",
    "noisy_or",
    "rank_observations",
    "save",
    "score_structure",
    "sensitivity",
    "update_tables",
    "validate",
    "value_of_information",
]

# Imported on first use: Numba, pandas and scikit-learn each take longer to load than most queries to answer.
_HOMES = {
    "analysis": ("explain", "rank_observations", "sensitivity", "validate"),
    "decisions": ("decide", "decision_sensitivity", "value_of_information"),
    "formats": ("from_pgmpy", "from_pyagrum", "load_evidence"),
    "inference": ("Engine",),
    "learning": (
        "arc_strength",
        "averaged_structure",
        "compare",
        "fit_tables",
        "learn_network",
        "learn_structure",
        "score_structure",
        "update_tables",
    ),
    "storage": ("load", "save"),
    "temporal": ("DynamicNet",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"diffbayes.{home}"), name))
    raise AttributeError(f"module 'diffbayes' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
