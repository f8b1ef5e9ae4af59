"""Pictures of networks, answers and classifiers. Each function gives a `Picture`.

A picture shows itself in Jupyter, and `save` writes it as SVG or PNG. No function touches pyplot's state.
"""

try:
    import matplotlib  # noqa: F401
    import pygraphviz  # noqa: F401
except ImportError as error:
    raise ImportError(
        'diffbayes.plot needs Matplotlib and PyGraphviz: install the extra "plot", '
        'as in pip install ".[plot]"'
    ) from error

from diffbayes.plot.dependence import curves
from diffbayes.plot.discretization import convergence, cuts
from diffbayes.plot.drawing import network
from diffbayes.plot.histograms import histogram
from diffbayes.plot.influence import diagram
from diffbayes.plot.over_time import timeline
from diffbayes.plot.picture import Picture
from diffbayes.plot.quality import calibration, confusion
from diffbayes.plot.reasons import tornado, weights

__all__ = [
    "Picture",
    "calibration",
    "confusion",
    "convergence",
    "curves",
    "cuts",
    "diagram",
    "histogram",
    "network",
    "timeline",
    "tornado",
    "weights",
]
