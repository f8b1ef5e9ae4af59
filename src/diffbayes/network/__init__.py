"""Networks as validated, immutable data: names, states and tables."""

from diffbayes.network.base import Network
from diffbayes.network.bayes import COLUMN_TOLERANCE, BayesNet, topological_order
from diffbayes.network.labels import Label, Labels
from diffbayes.network.markov import MarkovNet

__all__ = ["COLUMN_TOLERANCE", "BayesNet", "Label", "Labels", "MarkovNet", "Network", "topological_order"]
