"""Which observation would tell the most."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from diffbayes.analysis.hypotheses import open_question
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Findings
from diffbayes.network import Label

_ROUNDING = 1e-14  # bits; less than this is what independent variables get from rounding


def rank_observations(
    engine: Engine,
    target: Label,
    evidence: Findings | None = None,
    *,
    costs: Mapping[Label, float] | None = None,
) -> pd.DataFrame:
    """One row for each unobserved variable, most informative first. One sweep for each state of the target.

    - `bits`: its mutual information with the target, given the evidence.
    - `share`: the part of the target's remaining entropy, `frame.attrs["entropy"]`, that this is.
    - With `costs`: `cost`, which is 1 for an unlisted variable, and `bits_per_cost`, which orders the rows.

    >>> import diffbayes as db
    >>> rank_observations(db.Engine(db.examples.asia()), "lung", {"dysp": "yes"}).index[:2].tolist()
    ['either', 'xray']
    """
    target, case = open_question(engine, target, evidence)
    net, model = engine.net, engine.model
    prior = {s: p for s, p in engine.query(case.observed, [target])[target].items() if p > 0}
    shares = np.array(list(prior.values()))
    posteriors = (engine.query({**case.observed, target: s}) for s in prior)
    given = np.array(
        [np.concatenate([posterior.array(v) for v in net.variables]) for posterior in posteriors]
    )
    joint = shares[:, None] * given
    ratio = np.divide(given, joint.sum(axis=0), out=np.ones_like(given), where=joint > 0)
    bits = np.add.reduceat((joint * np.log2(ratio)).sum(axis=0), model.problem.graph.state_starts[:-1])
    bits[bits < _ROUNDING] = 0
    entropy = float(-shares @ np.log2(shares)) + 0.0

    index = pd.Index(net.variables, name="variable", tupleize_cols=False)
    frame = pd.DataFrame({"bits": bits, "share": np.minimum(bits / (entropy or 1), 1)}, index=index)
    if costs is not None:
        prices = np.ones(len(bits))
        for name, cost in costs.items():
            if not 0 < cost < math.inf:
                raise ValueError(f"the cost of {name!r} must be a positive number, not {cost}")
            prices[net.variable_labels.index(name)] = cost
        frame = frame.assign(cost=prices, bits_per_cost=bits / prices)
    frame = frame[~model.flags([target, *case.observed])]
    frame = frame.sort_values("bits" if costs is None else "bits_per_cost", ascending=False, kind="stable")
    frame.attrs.update(target=target, entropy=entropy)
    return frame
