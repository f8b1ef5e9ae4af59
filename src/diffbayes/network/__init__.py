"""Networks as validated, immutable data: names, states, graphs and tables."""

from diffbayes.graph.dag import DAG, Structure
from diffbayes.labels import Label, Labels
from diffbayes.network.annotations import Annotation, Annotations, Diagnosis
from diffbayes.network.base import COLUMN_TOLERANCE, Network
from diffbayes.network.bayes import BayesNet
from diffbayes.network.builder import NetworkBuilder
from diffbayes.network.diagram import InfluenceDiagram
from diffbayes.network.intervals import Intervals
from diffbayes.network.markov import MarkovNet
from diffbayes.network.nodes.noisy_table import noisy_max, noisy_or
from diffbayes.network.numeric.spread import between

__all__ = [
    "COLUMN_TOLERANCE",
    "DAG",
    "Annotation",
    "Annotations",
    "BayesNet",
    "Diagnosis",
    "InfluenceDiagram",
    "Intervals",
    "Label",
    "Labels",
    "MarkovNet",
    "Network",
    "NetworkBuilder",
    "Structure",
    "between",
    "noisy_max",
    "noisy_or",
]
