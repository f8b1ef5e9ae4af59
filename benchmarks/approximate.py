"""Approximate answers against known ones, and against pyAgrum's loopy propagation and samplers.

DIFFBAYES_DATA=... python -m benchmarks.approximate [uai] [networks] [mpe] [--seconds 1 4]
"""

import argparse
import math
import sys
import time

import numpy as np

import diffbayes as db
from benchmarks.peers import (
    Agrum,
    as_findings,
    data_folder,
    draw_cases,
    markdown_header,
    markdown_row,
    network_path,
    timed,
    within,
)
from benchmarks.uai import published
from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.planning.planner import memory_of
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.inference import Evidence, groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.wide import estimate_marginals

MEMORY_SHARE = 0.25  # of what the exact plan for the case needs
ROUNDING = 1e-6  # of the published marginals
NETWORKS = ("munin1", "link", "barley")
PEERS = (
    "LoopyBeliefPropagation",
    "GibbsSampling",
    "ImportanceSampling",
    "WeightedSampling",
    "LoopyImportanceSampling",
)


def estimated(net, findings, seconds):
    """By the sampler itself: an engine would answer many of these exactly, in slices."""
    whole = CompiledNetwork(net, Limits(math.inf, math.inf, 1), None)
    case = groups.Case.of(whole, Evidence(net, findings))
    memory = MEMORY_SHARE * memory_of(whole.problem.job(case.weights).tree)
    compiled = CompiledNetwork(net, Limits(memory, seconds, 1), None)
    return estimate_marginals(compiled, case, net.variables, Clock(time.monotonic(), seconds), 0)


def judged(net, findings, truth, log_total, times):
    """The cells of a row; the last mean error; and whether the errors and bounds held."""
    hidden = np.concatenate([[v not in findings] * len(net.states[v]) for v in net.variables])
    runs = [estimated(net, findings, seconds) for seconds in times]
    misses = [np.abs(run.marginals - truth) for run in runs]
    covered = [
        (miss <= run.errors + ROUNDING)[run.errors > 0].mean() for run, miss in zip(runs, misses, strict=True)
    ]
    slack = 1e-5 * max(1, abs(log_total))
    holds = all(run.bounds[0] - slack <= log_total <= run.bounds[1] + slack for run in runs)
    errors, last = [float(miss[hidden].mean()) for miss in misses], runs[-1]
    stated = float(last.errors[hidden].mean()) if last.reliable else "too poor"
    lower, upper = (bound - log_total for bound in last.bounds)
    cells = [*errors, stated, f"{covered[-1]:.0%}", f"{lower:+.2f}, {upper:+.2f}"]
    return cells, errors[-1], holds and np.mean(covered) >= 0.9


def titles(times):
    return [*(f"error, {seconds:g} s" for seconds in times), "stated", "covered", "bounds less truth"]


def uai(times):
    print(markdown_header("Instance", *titles(times)))
    for path in sorted((data_folder() / "formats" / "uai-competition").glob("*.uai")):
        marginals, log_z = published(path)
        case = db.load(path), db.load_evidence(f"{path}.evid")
        cells, _, held = judged(*case, np.concatenate(marginals), log_z * math.log(10), times)
        print(markdown_row(path.stem, *cells), flush=True)
        if not held:
            yield path.stem


def peer_error(network, method, findings, exact, seconds):
    import pyagrum

    engine = getattr(pyagrum, method)(network)
    engine.setEvidence(findings)
    engine.setMaxTime(seconds)
    engine.setEpsilon(1e-12)
    engine.setMinEpsilonRate(1e-12)
    if method != "LoopyBeliefPropagation":
        engine.setMaxIter(10**9)
    engine.makeInference()
    misses = [engine.posterior(v).toarray() - exact.array(v) for v in exact if v not in findings]
    return float(np.abs(np.concatenate(misses)).mean())


def networks(times):
    print(markdown_header("Network", *titles(times), "pyAgrum's best", "its error"))
    ratios = []
    for name in NETWORKS:
        net = db.load(network_path(name))
        findings = as_findings(draw_cases(net, 1, "leaves"))[0]
        exact = db.Engine(net).query(findings)
        truth = np.concatenate([exact.array(v) for v in net.variables])
        cells, error, held = judged(net, findings, truth, exact.log_evidence, times)
        network, peers = Agrum.load(network_path(name)), {}
        for method in PEERS if network else ():
            found = within(1.25 * times[-1] + 0.5, peer_error, network[0], method, findings, exact, times[-1])
            if found is not None and not math.isnan(found):
                peers[method] = found
        best = min(peers, key=peers.get, default="none answers")
        ratios += [error / peers[best]] if peers else []
        print(markdown_row(name, *cells, best, peers.get(best, math.nan)), flush=True)
        if not held:
            yield name
    print(f"\nOur error over pyAgrum's, as a geometric mean: {np.exp(np.log(ratios).mean()):.2g}")


def mpe(times):
    print(markdown_header("Instance", "published log P", "found", "gap", "seconds"))
    for path in sorted((data_folder() / "formats" / "uai-mpe").glob("*.uai")):
        net, states = db.load(path), list(map(int, path.with_suffix(".uai.MAP").read_text().split()[2:]))
        known = sum(math.log(table[tuple(states[v] for v in scope)]) for scope, table in net.factors)
        engine = db.Engine(net, approximate=True, time_limit=times[-1], threads=1)
        best, seconds = timed(engine.mpe, db.load_evidence(f"{path}.evid"))
        print(
            markdown_row(path.stem, f"{known:.3f}", f"{best.log_probability:.3f}", best.gap, seconds),
            flush=True,
        )
        if best.log_probability + best.gap < known - 1e-4:
            yield path.stem


def main():
    parts = {"uai": uai, "networks": networks, "mpe": mpe}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seconds", nargs="+", type=float, default=[1, 4])
    options = parser.parse_args()
    estimated(db.examples.asia(), {"dysp": "yes"}, 0.1)  # loads the kernels
    if wrong := [name for part in options.parts for name in parts[part](options.seconds)]:
        sys.exit(f"errors or bounds did not hold: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
