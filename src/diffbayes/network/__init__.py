"""Networks as validated, immutable data: names, states, graphs and tables."""

from diffbayes.network.base import Network
from diffbayes.network.bayes import COLUMN_TOLERANCE, BayesNet
from diffbayes.network.dag import DAG, Structure
from diffbayes.network.intervals import Intervals
from diffbayes.network.labels import Label, Labels
from diffbayes.network.markov import MarkovNet

__all__ = [
    "COLUMN_TOLERANCE",
    "DAG",
    "BayesNet",
    "Intervals",
    "Label",
    "Labels",
    "MarkovNet",
    "Network",
    "Structure",
]
