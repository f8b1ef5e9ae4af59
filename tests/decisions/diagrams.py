"""Random influence diagrams, and their solution by enumeration."""

import math
from itertools import product

import numpy as np

import diffbayes as db
from tests.helpers import random_network, random_noisy_network


def random_diagram(seed, variables=6, decisions=2, noisy=False):
    """A random network, some of whose variables are decisions, with one to three utilities."""
    net = (random_noisy_network if noisy else random_network)(seed, variables)
    rng, names = np.random.default_rng([seed, 2]), list(net.dag.order)
    choosable = [v for v in names if len(net.states[v]) > 1]
    chosen = [choosable[at] for at in rng.permutation(len(choosable))[:decisions]]
    b = db.NetworkBuilder()
    for v in names:
        if v in chosen:
            b.add_decision(v, net.states[v], net.parents[v][:2])
        else:
            b.add(v, net.states[v], net.parents[v], net.definitions[v])
    for u in range(rng.integers(1, 4)):
        parents = [names[at] for at in rng.permutation(len(names))[: rng.integers(u == 0, 5)]]
        table = rng.normal(0, 10, [len(net.states[p]) for p in parents]).round(int(rng.integers(-1, 3)))
        b.add_utility(f"u{u}", parents, table, weight=float(rng.choice([1, 1, 0.5, -2])))
    return b.build()


def information(diagram, order, remember):
    """What each decision sees."""
    seen, earlier = {}, []
    for d in order:
        seen[d] = list(dict.fromkeys([*diagram.parents[d], *earlier]))
        earlier = [*seen[d], d] if remember else []
    return seen


class Enumeration:
    """The whole joint table, with an axis for each chance and decision node."""

    def __init__(self, diagram, evidence=None, likelihoods=None):
        self.diagram, self.axes = diagram, list(diagram.states)
        self.weight = np.ones([len(diagram.states[v]) for v in self.axes])
        for v in self.axes:
            if v not in diagram.decisions:
                self.weight *= self.spread(diagram._at_random.tables[v], [v, *diagram.parents[v]])
        for v, state in (evidence or {}).items():
            self.weight *= self.spread(np.array([s == state for s in diagram.states[v]]), [v])
        for v, weights in (likelihoods or {}).items():
            self.weight *= self.spread(np.array(weights), [v])
        self.utility = sum(
            diagram.weights[u] * self.spread(table, diagram.parents[u])
            for u, table in diagram.utilities.items()
        )

    def spread(self, table, scope):
        places = [self.axes.index(v) for v in scope]
        shape = [len(self.diagram.states[v]) if v in scope else 1 for v in self.axes]
        return np.transpose(table, np.argsort(places)).reshape(shape)

    def onto(self, table, scope):
        return np.einsum(table, range(table.ndim), [self.axes.index(v) for v in scope])

    def policy_count(self, d, seen):
        return len(self.diagram.states[d]) ** math.prod(len(self.diagram.states[v]) for v in seen)

    def policies(self, d, seen):
        options, shape = len(self.diagram.states[d]), [len(self.diagram.states[v]) for v in seen]
        for choices in product(range(options), repeat=math.prod(shape)):
            yield self.spread(np.eye(options)[list(choices)].reshape(*shape, options), [*seen, d])

    def best(self, seen, most=3000):
        """The highest expected utility, or None if there are too many policies. For the decision with the
        most, the rows are independent once the others are fixed, so each row's options are enumerated."""
        *others, last = sorted(seen, key=lambda d: self.policy_count(d, seen[d]))
        if math.prod(self.policy_count(d, seen[d]) for d in others) > most:
            return None
        values = []
        for policies in product(*(self.policies(d, seen[d]) for d in others)):
            weight = math.prod(policies, start=self.weight)
            gains = self.onto(weight * self.utility, [*seen[last], last])
            values.append(gains.max(axis=-1).sum() / (weight.sum() / gains.shape[-1]))
        return max(values)

    def following(self, network, decisions):
        """The joint table when these decisions have the tables that they have in `network`."""
        policies = (self.spread(network.tables[d], [d, *network.parents[d]]) for d in decisions)
        return math.prod(policies, start=self.weight)

    def worth(self, network, decisions):
        weight = self.following(network, decisions)
        return (weight * self.utility).sum() / weight.sum()


def pigs(months):
    """Lauritzen and Nilsson's pig, which is tested and perhaps treated each month, and then sold."""
    b = db.NetworkBuilder()
    b.add("health0", ["ill", "well"], table=[0.1, 0.9])
    ill = {("ill", "yes"): 0.5, ("ill", "no"): 0.9, ("well", "yes"): 0.1, ("well", "no"): 0.2}
    for t in range(months):
        health, test, treat = f"health{t}", f"test{t}", f"treat{t}"
        b.add(test, ["positive", "negative"], [health], {"ill": [0.8, 0.2], "well": [0.1, 0.9]})
        b.add_decision(treat, ["yes", "no"], [test])
        b.add_utility(f"cost{t}", [treat], [-100, 0])
        b.add(f"health{t + 1}", ["ill", "well"], [health, treat], {k: [p, 1 - p] for k, p in ill.items()})
    b.add_utility("price", [f"health{months}"], [300, 1000])
    return b.build()


def pumps(months):
    """Two pumps in one climate, which break only if they are left worn. Parts have a price each month."""
    b, states = db.NetworkBuilder(), ["new", "worn", "broken"]
    b.add("climate", ["dry", "wet"], table=[0.5, 0.5])
    wear = {("new", "wait"): [0.7, 0.3, 0], ("worn", "wait"): [0, 0.5, 0.5], ("broken", "wait"): "broken"}
    for pump in "ab":
        b.add(f"{pump}0", states, table=[1, 0, 0])
    earlier = []
    for t in range(months):
        b.add(f"price{t}", ["low", "high"], ["climate"], [[0.3, 0.6], [0.7, 0.4]])
        for pump in "ab":
            state, act = f"{pump}{t}", f"mend_{pump}{t}"
            b.add_decision(act, ["wait", "mend"], [state, *earlier])
            b.add(f"{pump}{t + 1}", states, [state, act], {**wear, (..., "mend"): "new"})
            b.add_utility(f"parts_{pump}{t}", [act, f"price{t}"], [[0, 0], [-1, -2]])
            b.add_utility(f"loss_{pump}{t}", [f"{pump}{t + 1}"], [0, -1, -50])
            earlier = [act]
    return b.build()
