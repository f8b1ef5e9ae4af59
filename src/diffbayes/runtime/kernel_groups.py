"""The modules of `kernels`, in groups that share no subroutine and so can be compiled side by side."""


def _in(folder: str, modules: str) -> list[str]:
    return [f"{folder}.{module}" for module in modules.split()]


_PLANS = _in("contraction", "tree elimination annealing relevance terms")
_SWEEPS = _in("contraction", "domains layout sweep cases logspace backtrack ranking")
_CHAINS = [*_in("contraction", "recursion transfer"), "ancestral"]
_SAMPLERS = ["contraction.particles", *_in("analysis", "covariation curves")]
_COUNTS = ["counts", "information", "smoothing", *_in("learning", "mdlp merging")]
_SEARCH = _in("learning", "bitsets scores moves")
_MEMBERS = _in("classifiers", "binning clustering conditional families guard lookup packing pooling")
_TREES = _in("classifiers", "forests leaves splitting")

QUERY_KERNELS = _PLANS + _SWEEPS

PARTS = {
    "queries": [_SWEEPS, _PLANS, _SAMPLERS],
    "time": [_SWEEPS, _PLANS, _CHAINS],
    "learning": [_SWEEPS, _SEARCH, _PLANS, _COUNTS],
    "classifiers": [_MEMBERS, _TREES, _COUNTS],
}
"""The groups that each kind of work needs."""
