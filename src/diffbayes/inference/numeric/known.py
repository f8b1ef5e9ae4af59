"""One case's evidence in the terms of a program."""

from diffbayes.inference.evidence import Evidence
from diffbayes.network.numeric.program import Known


def known_of(case: Evidence) -> Known:
    net = case.net
    weighed = [v for v in case.observed if v not in net._numeric or v not in case.numbers]
    weights = {v: case.weights[net._spans[v]] for v in (*weighed, *case.likelihoods, *case.distributions)}
    return Known(case.numbers, case.ranges, weights, case.do.keys())
