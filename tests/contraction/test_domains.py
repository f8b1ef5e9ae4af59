import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from diffbayes.kernels.contraction.domains import drop_unsupported, pack_supports, weighted_states
from diffbayes.kernels.contraction.factor_graph import flat_entries, make_graph

SMALL = st.lists(st.integers(1, 5), min_size=1, max_size=4)
AROUND_A_WORD = st.lists(st.sampled_from([2, 63, 64, 65, 130]), min_size=1, max_size=2)


@given(SMALL | AROUND_A_WORD, st.integers(0, 10_000), st.floats(0.02, 0.9) | st.just(0.01))
def test_exactly_the_states_with_a_non_zero_term_are_kept(sizes, seed, density):
    rng = np.random.default_rng(seed)
    table = 1.0 * (rng.random(sizes) < density)
    weights = [(rng.random(size) < 0.7) | (np.arange(size) == rng.integers(size)) for size in sizes]
    graph = make_graph(sizes, [range(len(sizes))])
    domains = weighted_states(graph, np.concatenate(weights).astype(float))
    terms = np.argwhere(table * np.prod(np.meshgrid(*weights, indexing="ij"), axis=0))
    supports = pack_supports(graph, flat_entries(graph, [table]), np.ones(3, bool))
    assert drop_unsupported(graph, supports, np.ones(3, bool), domains) == bool(len(terms))
    for v in range(len(sizes) if len(terms) else 0):
        kept = domains.states[graph.state_starts[v] :][: domains.counts[v]]
        assert kept.tolist() == sorted(set(terms[:, v]))
