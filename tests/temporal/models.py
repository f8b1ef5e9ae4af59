"""Dynamic networks for tests."""

import numpy as np

import diffbayes as db


def random_table(rng, shape, zeros=0.0):
    table = rng.exponential(size=shape) * (rng.random(shape) >= zeros)
    table[0] += ~table.any(axis=0)
    return table / table.sum(axis=0)


def random_dynamic(seed, variables=4, zeros=0.2):
    """With lags up to 3, other arcs in later slices than in the first, and at times a static variable."""
    rng = np.random.default_rng(seed)
    names = [f"v{at}" for at in range(rng.integers(1, variables + 1))]
    sizes = {v: int(rng.choice([1, 2, 2, 3, 3])) for v in names}

    def table(v, parents):
        return random_table(rng, [sizes[u if isinstance(u, str) else u[0]] for u in (v, *parents)], zeros)

    def some(options):
        return [options[at] for at in rng.permutation(len(options))[: rng.integers(3)]]

    parents = {v: some(names[:at]) for at, v in enumerate(names)}
    states = {v: [f"s{at}" for at in range(sizes[v])] for v in names}
    first = db.BayesNet(parents, {v: table(v, parents[v]) for v in names}, states)
    static, transition = names[: int(rng.random() < 0.3)], {}
    for at, v in enumerate(names):
        if v not in static and rng.random() < 0.8:
            own = some(names[:at]) + some([(u, -lag) for u in names for lag in range(1, rng.integers(2, 5))])
            transition[v] = own, table(v, own)
    return db.DynamicNet(first, transition, static=static)


def hmm(start, moves, emissions):
    """The tables have a column for each hidden state."""
    first = db.BayesNet({"h": [], "y": ["h"]}, {"h": start, "y": emissions})
    return db.DynamicNet(first, {"h": ([("h", -1)], moves)})


def random_hmm(seed, states, symbols):
    rng = np.random.default_rng(seed)
    return hmm(*(random_table(rng, shape) for shape in ([states], [states, states], [symbols, states])))


def series(count, neighbours, seed=0):
    """Each has 3 states, and follows its own past and that of some others."""
    rng, names = np.random.default_rng(seed), [f"x{at}" for at in range(count)]
    first = db.BayesNet(dict.fromkeys(names, ()), {v: random_table(rng, [3]) for v in names})
    pasts = {
        v: [(names[at - 7 * k % count], -1) for k in range(1 + neighbours)] for at, v in enumerate(names)
    }
    return db.DynamicNet(
        first, {v: (own, random_table(rng, [3] * (1 + len(own)))) for v, own in pasts.items()}
    )


def umbrella():
    builder = db.NetworkBuilder()
    builder.add("rain", ["no", "yes"], table=[0.5, 0.5])
    builder.add("umbrella", ["no", "yes"], ["rain"], {"no": [0.8, 0.2], "yes": [0.1, 0.9]})
    return db.DynamicNet(builder.build(), {"rain": ([("rain", -1)], {"no": [0.7, 0.3], "yes": [0.3, 0.7]})})


def with_gaps(frame, seed, shares=(0, 0.5, 0.8, 1)):
    """Each column loses one of these shares of its cells."""
    rng = np.random.default_rng(seed)
    return frame.astype(object).mask(rng.random(frame.shape) < rng.choice(shares, frame.shape[1]))


def findings(frame):
    """As evidence for the unrolled network."""
    rows = frame.to_dict("records")
    return {(v, step): cell for step, row in enumerate(rows) for v, cell in row.items() if cell == cell}
