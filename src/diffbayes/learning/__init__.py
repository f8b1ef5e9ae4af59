"""Networks from data."""

from diffbayes.learning.bootstrap import arc_strength, averaged_structure
from diffbayes.learning.discovery import learn_network, learn_structure
from diffbayes.learning.parameters.fitting import fit_tables
from diffbayes.learning.parameters.updating import update_tables
from diffbayes.learning.scoring import score_structure
from diffbayes.learning.structure.comparison import Comparison, compare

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
