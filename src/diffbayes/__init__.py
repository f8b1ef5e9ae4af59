"""Bayesian networks of categories and numbers: learn them or build them, and ask them questions."""

# ruff: noqa: F403

from importlib import import_module
from typing import TYPE_CHECKING, Any

from diffbayes import examples as examples

__version__ = "0.2.0"

# Imported on first use: Numba, pandas and scikit-learn each take longer to load than most queries to answer.
_NAMES_BY_HOME = {
    "analysis": "explain rank_observations sensitivity validate",
    "causal": "Counterfactual Effect counterfactual effect",
    "decisions": "Solution decide decision_sensitivity value_of_information",
    "errors": "CycleError EncodingError FormatError ImpossibleEvidenceError NetworkError TooLargeError "
    "UnidentifiedError UnknownLabelError UnseenValueWarning",
    "explorer": "explore",
    "formats": "from_pgmpy from_pyagrum load_evidence",
    "graph.equivalence": "CPDAG",
    "inference": "Assignment BatchPosterior Engine Gradients Joint LiveCase Posterior",
    "learning": "Comparison arc_strength averaged_structure compare fit_tables learn_network learn_structure "
    "score_structure update_tables",
    "network": "DAG Annotation Annotations BayesNet Diagnosis InfluenceDiagram Intervals MarkovNet "
    "NetworkBuilder between noisy_max noisy_or",
    "storage": "load save",
    "temporal": "DynamicNet",
    "temporal.filtering": "Filter",
}
_HOMES = {name: home for home, names in _NAMES_BY_HOME.items() for name in names.split()}

__all__ = sorted([*_HOMES, "examples"])

if TYPE_CHECKING:  # type checkers and editors run no code, and find the same names here
    from diffbayes.analysis import *
    from diffbayes.causal import *
    from diffbayes.decisions import *
    from diffbayes.errors import *
    from diffbayes.explorer import *
    from diffbayes.formats import *
    from diffbayes.graph.equivalence import CPDAG as CPDAG
    from diffbayes.inference import *
    from diffbayes.learning import *
    from diffbayes.network import *
    from diffbayes.storage import load as load
    from diffbayes.storage import save as save
    from diffbayes.temporal import *
    from diffbayes.temporal.filtering import Filter as Filter


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'diffbayes' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"diffbayes.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return __all__
