"""Approximate answers against known ones, and against pyAgrum's loopy propagation and samplers.

DIFFBAYES_DATA=... python -m benchmarks.approximate [uai] [networks] [mpe] [scale] [--seconds 1 4]
"""

import argparse
import math
import sys
import threading
import time

import numpy as np
import psutil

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
from diffbayes.contraction.paths import memory_of
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.inference import Evidence, groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.wide import estimate_marginals
from diffbayes.kernels.jit import kernels_in
from tests.helpers import grid, two_layers

MEMORY_SHARE = 0.25  # of what the exact plan for the case needs
SCALE_MEMORY = 2e8
ROUNDING = 1e-6  # of the published marginals
NETWORKS = ("munin1", "link", "barley")
PEERS = (
    "LoopyBeliefPropagation",
    "GibbsSampling",
    "ImportanceSampling",
    "WeightedSampling",
    "LoopyImportanceSampling",
)


def estimated(net, findings, seconds, seed=0):
    """By the sampler itself: an engine would answer many of these exactly, in slices."""
    whole = CompiledNetwork(net, Limits(math.inf, math.inf, 1), None)
    case = groups.Case.of(whole, Evidence(net, findings))
    memory = MEMORY_SHARE * memory_of(whole.problem.job(case.weights).tree)
    compiled = CompiledNetwork(net, Limits(memory, seconds, 1), None)
    return estimate_marginals(compiled, case, net.variables, Clock(time.monotonic(), seconds), seed)


def coverage(misses, errors):
    """Answers that are exact and right do not count, unless all are."""
    is_covered = misses <= errors + ROUNDING
    counted = is_covered[(errors > 0) | ~is_covered]
    return counted.mean() if len(counted) else 1.0


def judged(net, findings, truth, log_total, times):
    """The cells of a row; the last mean error; and whether the errors and bounds held."""
    hidden = np.concatenate([[v not in findings] * len(net.states[v]) for v in net.variables])
    runs = [estimated(net, findings, seconds) for seconds in times]
    misses = [np.abs(run.marginals - truth) for run in runs]
    covered = [coverage(miss, run.errors) for run, miss in zip(runs, misses, strict=True)]
    slack = 1e-5 * max(1, abs(log_total))
    holds = all(run.bounds[0] - slack <= log_total <= run.bounds[1] + slack for run in runs)
    errors = [float(miss[hidden].mean()) for miss in misses]
    last = runs[-1]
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
        network = Agrum.load(network_path(name))
        peers = {}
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
        net = db.load(path)
        states = list(map(int, path.with_suffix(".uai.MAP").read_text().split()[2:]))
        known = sum(math.log(table[tuple(states[v] for v in scope)]) for scope, table in net.factors)
        engine = db.Engine(net, approximate=True, time_limit=times[-1], threads=1)
        best, seconds = timed(engine.mpe, db.load_evidence(f"{path}.evid"))
        print(
            markdown_row(path.stem, f"{known:.3f}", f"{best.log_probability:.3f}", best.gap, seconds),
            flush=True,
        )
        if best.log_probability + best.gap < known - 1e-4:
            yield path.stem


def large_cases():
    net = grid(60)
    yield "60 x 60 grid, a tenth observed", net, possible_evidence(net), 10
    net = two_layers(600, 4000, 10)
    yield "noisy-OR, 150 positive findings", net, {f"f{at}": 1 for at in range(150)}, 20


def possible_evidence(net):
    rng = np.random.default_rng(0)
    return {v: int(rng.integers(2)) for v in net.variables if rng.random() < 0.1}


def scale(_):
    """No truth is known, so a second seed stands in: two estimates should differ within their errors."""
    print(markdown_header("Case", "limit, s", "took, s", "added MB", "stated error", "two seeds agree"))
    for name, net, findings, seconds in large_cases():
        answers = []
        times = []
        process = psutil.Process()
        for seed in range(2):
            engine = db.Engine(net, SCALE_MEMORY, time_limit=seconds, approximate=True, seed=seed)
            before = process.memory_info().rss
            (answer, took), peak = with_peak(process, timed, engine.query, findings)
            answers.append(
                [
                    np.array([[*each(v).values()] for v in net.variables])
                    for each in (answer.get, answer.error)
                ]
            )
            times.append((took, peak - before))
        ((one, errors), (other, other_errors)), (took, added) = answers, np.max(times, axis=0).tolist()
        agreed = (np.abs(one - other) <= np.hypot(errors, other_errors))[errors > 0].mean()
        stated = float(errors[errors > 0].mean()) if answer.reliable else "too poor"
        print(markdown_row(name, seconds, took, added / 1e6, stated, f"{agreed:.0%}"), flush=True)
        if took > seconds or added > SCALE_MEMORY:
            yield name


def with_peak(process, function, *arguments):
    """The result, and the most resident memory seen meanwhile."""
    done = threading.Event()
    seen = [0]

    def watch():
        while not done.wait(0.05):
            seen.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    result = function(*arguments)
    done.set()
    return result, max(seen)


def main():
    parts = {"uai": uai, "networks": networks, "mpe": mpe, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seconds", nargs="+", type=float, default=[1, 4])
    options = parser.parse_args()
    for each in kernels_in("contraction.particles"):
        each.load()
    db.Engine(db.examples.asia()).compile()
    if wrong := [name for part in options.parts for name in parts[part](options.seconds)]:
        sys.exit(f"errors, bounds or limits did not hold: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
