"""The network polynomial as pure JAX functions, for `jax.grad`, `jit`, `vmap` and accelerators.

`dag` is any structure, and `params[name]` has that variable on axis 0 and then its parents in order:
`net.dag` and `dict(net.tables)` will do, or `net.definitions`, which keeps noisy nodes in their own form.
A regression counts as its table.
Unlike elsewhere, evidence maps names to state *indices*; absent or -1 is unobserved.
"""

try:
    import jax  # noqa: F401
except ImportError as error:
    raise ImportError(
        'diffbayes.autodiff needs JAX: install the extra "jax", as in pip install ".[jax]"'
    ) from error

from diffbayes.autodiff.marginals import BayesNetInfAutoDiff, make_evidence_vectors, marginal_probs
from diffbayes.autodiff.order import compute_elim_order, make_einsum_string
from diffbayes.autodiff.polynomial import log_evidence, network_poly

__all__ = [
    "BayesNetInfAutoDiff",
    "compute_elim_order",
    "log_evidence",
    "make_einsum_string",
    "make_evidence_vectors",
    "marginal_probs",
    "network_poly",
]
