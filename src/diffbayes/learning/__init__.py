"""Networks from data."""

from diffbayes.learning.bootstrap import arc_strength, averaged_structure
from diffbayes.learning.discovery import learn_structure
from diffbayes.learning.networks import learn_network
from diffbayes.learning.scoring import score_structure
from diffbayes.learning.structure.comparison import Comparison, compare
from diffbayes.learning.tables import fit_tables, update_tables

__all__ = [
    "Comparison",
    "arc_strength",
    "averaged_structure",
    "compare",
    "fit_tables",
    "learn_network",
    "learn_structure",
    "score_structure",
    "update_tables",
]
