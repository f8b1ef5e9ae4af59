"""One finding changes and five targets are read: a live case, a fresh query, and pyAgrum.

    DIFFBAYES_DATA=... python -m benchmarks.incremental [NETWORK ...] [--no-peer]

A case starts with a random fifth observed. Times are mean CPU milliseconds on one thread.
"""

import argparse
import time

import numpy as np

import diffbayes as db
from benchmarks.peers import Agrum, as_findings, draw_cases, markdown_header, markdown_row, network_path
from diffbayes.cli.compile import compile_kernels

CASES, CHANGES, PEER_CHANGES, TARGETS = 5, 20, 2, 5


def changes_for(engine, findings, kind, rng):
    """Each is a variable, a state that is possible given the other findings or None, and the targets."""
    net, findings = engine.net, dict(findings)
    observed, hidden = list(findings), [v for v in net.variables if v not in findings]
    chosen = {
        "new": rng.choice(hidden, CHANGES, replace=False),
        "revised": rng.choice(observed, CHANGES, replace=False),
        "revised again": np.resize(rng.choice(observed, 4, replace=False), CHANGES + 4),
    }[kind]
    for v in chosen.tolist():
        old = findings.pop(v, None)
        possible = [state for state, p in engine.query(findings, v)[v].items() if p > 0 and state != old]
        if possible:
            findings[v] = rng.choice(possible).item()
        yield v, findings.get(v), rng.choice(hidden, TARGETS, replace=False).tolist()


def live(engine, findings):
    case = engine.case(findings)
    case.query([])

    def step(v, state, targets):
        case.update({v: state})
        posterior = case.query(targets)
        return [posterior.array(target) for target in targets]

    return step


def fresh(engine, findings):
    def step(v, state, targets):
        findings[v] = state
        posterior = engine.query(findings, targets)
        return [posterior.array(target) for target in targets]

    return step


def agrum(network, findings):
    peer = Agrum(network, "LazyPropagation", 1).engine
    peer.setEvidence(findings)

    def step(v, state, targets):
        if state is None:
            peer.eraseEvidence(v)
        else:
            (peer.chgEvidence if peer.hasEvidence(v) else peer.addEvidence)(v, state)
        return [peer.posterior(target).toarray() for target in targets]

    return step


def run(step, changes, untimed):
    """Seconds a change after the first `untimed`, and all the answers."""
    answers = [step(*change) for change in changes[:untimed]]
    start = time.process_time()
    answers += [step(*change) for change in changes[untimed:]]
    seconds = (time.process_time() - start) / (len(changes) - untimed)
    return seconds, np.concatenate([array for each in answers for array in each])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", nargs="*", default=["munin", "pigs", "link"])
    parser.add_argument("--no-peer", action="store_true", help="leave pyAgrum out")
    options = parser.parse_args()
    compile_kernels(["queries"])
    print(
        markdown_header("Network", "Finding", "Live", "Fresh", "pyAgrum", "Gain over fresh", "Over pyAgrum")
    )
    for name in options.networks:
        engine, rng = db.Engine(db.load(network_path(name)), threads=1), np.random.default_rng(0)
        network = None if options.no_peer else Agrum.load(network_path(name))[0]
        cases = as_findings(draw_cases(engine.net, CASES))
        for kind, untimed in (("new", 1), ("revised", 1), ("revised again", 4)):
            times = []
            for findings in cases:
                changes = list(changes_for(engine, findings, kind, rng))
                (ours, answers), (plain, expected) = (
                    run(make(engine, dict(findings)), changes, untimed) for make in (live, fresh)
                )
                np.testing.assert_allclose(answers, expected, atol=1e-10)
                theirs = np.nan
                if network is not None:
                    theirs, expected = run(
                        agrum(network, findings), changes[: untimed + PEER_CHANGES], untimed
                    )
                    np.testing.assert_allclose(answers[: len(expected)], expected, atol=1e-6)
                times.append((ours, plain, theirs))
            ours, plain, theirs = (1e3 * np.mean(times, axis=0)).tolist()
            print(markdown_row(name, kind, ours, plain, theirs, plain / ours, theirs / ours), flush=True)


if __name__ == "__main__":
    main()
