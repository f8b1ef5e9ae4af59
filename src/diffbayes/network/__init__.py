"""Networks as validated, immutable data: names, states, graphs and tables."""

from diffbayes.graph.dag import DAG, Structure
from diffbayes.labels import Label, Labels
from diffbayes.network.annotations import Annotation, Annotations
from diffbayes.network.base import COLUMN_TOLERANCE, Network
from diffbayes.network.bayes import BayesNet
from diffbayes.network.builder import NetworkBuilder
from diffbayes.network.diagram import InfluenceDiagram
from diffbayes.network.intervals import Intervals
from diffbayes.network.markov import MarkovNet
from diffbayes.network.nodes.noisy_table import noisy_max, noisy_or

__all__ = [
    "COLUMN_TOLERANCE",
    "DAG",
    "Annotation",
    "Annotations",
    "BayesNet",
    "InfluenceDiagram",
    "Intervals",
    "Label",
    "Labels",
    "MarkovNet",
    "Network",
    "NetworkBuilder",
    "Structure",
    "noisy_max",
    "noisy_or",
]
