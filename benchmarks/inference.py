"""All marginals of each case, beside pyAgrum and pgmpy. Prints a Markdown table; times are in milliseconds.

    DIFFBAYES_DATA=... python -m benchmarks.inference [NETWORK ...] [--observed fifth|leaves|none] [--pgmpy]

Every side answers the same cases and reads every variable's probabilities. pyAgrum's time is that of its best
engine and thread count on those cases. Both libraries remember their answer to no evidence, so with
`--observed none` each case gets a new engine, whose planning is not timed. A peer that needs more than
5 seconds for its first case is stopped; for pyAgrum that shows as inf, and is left out of the means.
"""

import argparse
import functools
import statistics
import time

import numpy as np

import diffbayes as db
from benchmarks import peers
from benchmarks.peers import (
    Agrum,
    Pgmpy,
    as_findings,
    data_folder,
    draw_cases,
    import_peers,
    markdown_header,
    markdown_row,
    network_path,
    timed,
    within,
)

MAX_CASES = 200
MIN_CASES = 5
BATCH_ROWS = 100_000
BATCH_SECONDS = 1.0
SHORT_ROWS = 50
LENGTHS = (1, 2, 4, 8, 17, 48, 200)
PEER_SECONDS = 5


def answer(engine, findings):
    posterior = engine.query(findings)
    return {v: posterior.array(v) for v in engine.net.variables}


def planned(net):
    engine = db.Engine(net)
    _ = engine.plan
    return engine


def answer_batch(engine, frame):
    batch = engine.query_batch(frame)
    return {v: batch.array(v) for v in engine.net.variables}


def mean_time(make, cases, give_up=np.inf):
    """Seconds a case for the function that `make` returns, after a warm-up on the first case."""
    function = make()
    total = 0
    function(cases[0])
    for case in cases[1:]:
        function = function if case else make()
        total += timed(function, case)[1]
        if total > give_up * len(cases):
            return np.inf
    return total / (len(cases) - 1)


def short_batch_time(engine, seconds):
    """Seconds a row, as a mean over frames of different cases, after a warm-up on the first."""
    cases = draw_cases(engine.net, MAX_CASES, seed=3)
    frames = [cases[start : start + SHORT_ROWS] for start in range(0, MAX_CASES, SHORT_ROWS)]
    answer_batch(engine, frames[0])
    times = []
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        times += [timed(answer_batch, engine, frame)[1] for frame in frames]
    return statistics.mean(times) / SHORT_ROWS


def largest_difference(ours, theirs):
    return max(np.abs(ours[v] - theirs[v]).max() for v in theirs)


def run_pgmpy(path, cases):
    peer = Pgmpy(path)
    return mean_time(lambda: peer.answer, cases), peer.answer(cases[0])


def best_of_agrum(network, cases, seconds):
    """The cases used, pyAgrum's best time on them, and its answers to the first, if it ends."""

    def first_answer(setting):
        return timed(Agrum(network, *setting).answer, cases[0])

    def time_of(setting):
        return mean_time(lambda: Agrum(network, *setting).answer, cases, give_up=best)

    firsts = {setting: within(PEER_SECONDS, first_answer, setting) for setting in Agrum.SETTINGS}
    settings = sorted((s for s in firsts if firsts[s]), key=lambda setting: firsts[setting][1])
    if not settings:
        return cases[:2], np.inf, None
    answers, quickest = firsts[settings[0]]
    cases = cases[: 1 + max(MIN_CASES if quickest < seconds else 1, int(seconds / quickest))]
    best = np.inf
    for setting in settings:
        if firsts[setting][1] < max(3 * quickest, 0.1 * seconds):
            best = min(best, time_of(setting))
    return cases, best, answers


def measure(name, options):
    path = network_path(name)
    net, load = timed(db.load, path)
    engine, plan = timed(planned, net)
    cases = as_findings(draw_cases(net, MAX_CASES + 1, options.observed))
    row = {"load": load, "plan": plan, "pyAgrum load": np.nan, "pyAgrum": np.nan, "pgmpy": np.nan}
    differences = []
    if loaded := Agrum.load(path):
        network, row["pyAgrum load"] = loaded
        cases, row["pyAgrum"], theirs = best_of_agrum(network, cases, options.seconds)
        differences += [largest_difference(answer(engine, cases[0]), theirs)] if theirs else []
    if (options.pgmpy or not loaded) and (result := within(2 * PEER_SECONDS, run_pgmpy, path, cases[:3])):
        row["pgmpy"] = result[0]
        differences.append(largest_difference(answer(engine, cases[0]), result[1]))

    # As many passes as fill the time that pyAgrum gets: one pass can be over within a hiccup of the machine.
    passes = []
    deadline = time.perf_counter() + options.seconds
    while time.perf_counter() < deadline:
        passes.append(
            mean_time(lambda: functools.partial(answer, planned(net)), cases if cases[0] else cases[:6])
        )
    row["query"] = statistics.mean(passes)
    row["batch"] = np.nan
    row["batch of 50"] = np.nan
    rows = 0
    if options.observed == "fifth":
        row["batch of 50"] = short_batch_time(engine, options.seconds)
        trial = draw_cases(net, max(64, min(4096, int(0.1 / row["query"]))), seed=1)
        estimate = timed(answer_batch, engine, trial)[1] / len(trial)
        rows = BATCH_ROWS if estimate * BATCH_ROWS < 10 * BATCH_SECONDS else int(BATCH_SECONDS / estimate)
        frame = draw_cases(net, rows, seed=2)
        answers, seconds = timed(answer_batch, engine, frame)
        row["batch"], last = seconds / rows, {v: table[-1] for v, table in answers.items()}
        differences.append(largest_difference(last, answer(engine, as_findings(frame.tail(1))[0])))
    return row, rows, max(differences, default=np.nan)


def loop_over(engine, frame):
    return [answer(engine, row) for row in frame.to_dict("records")]


def loop_over_cases(engine, cases):
    return [answer(engine, case) for case in cases]


def compare_lengths(names):
    """A batch's time over that of a loop through the same frame, and (in brackets) through ready findings."""
    print(markdown_header("network", *LENGTHS))
    worst = []
    for name in names:
        engine = planned(db.load(network_path(name)))
        frame = draw_cases(engine.net, max(LENGTHS), seed=4)
        cells = []
        for length in LENGTHS:
            rows = frame[-length:]
            ways = (answer_batch, rows), (loop_over, rows), (loop_over_cases, as_findings(rows))
            times = [[timed(way, engine, given)[1] for way, given in ways] for _ in range(3)]
            batch, loop, ready = np.min(times, axis=0)
            cells.append(f"{batch / loop:.2f} ({batch / ready:.2f})")
            worst.append((batch / loop, name, length))
        print(markdown_row(name, *cells), flush=True)
    print("\nThe greatest ratio is {:.2f}, on {} with {} rows".format(*max(worst)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", nargs="*")
    parser.add_argument("--observed", choices=["fifth", "leaves", "none"], default="fifth")
    parser.add_argument("--pgmpy", action="store_true", help="also pgmpy, where it ends in time")
    parser.add_argument("--seconds", type=float, default=1.0, help="about how long each engine runs")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument(
        "--lengths", action="store_true", help="instead, batches of each length beside a loop"
    )
    options = parser.parse_args()
    peers.clock = time.process_time if options.cpu else peers.clock
    import_peers()
    names = options.networks or sorted(p.name.split(".")[0] for p in (data_folder() / "networks").iterdir())
    db.Engine(db.examples.asia()).compile()  # loads every kernel, outside the timings
    if options.lengths:
        return compare_lengths(names)

    columns = ["load", "plan", "query", "batch of 50", "batch", "pyAgrum load", "pyAgrum", "pgmpy"]
    print(markdown_header("network", *columns, "query gain", "batch gain", "batch rows", "difference"))
    gains = {"query": [], "batch": []}
    worst = 0
    for name in names:
        row, rows, difference = measure(name, options)
        gain = {kind: row["pyAgrum"] / row[kind] for kind in gains}
        for kind, ratios in gains.items():
            ratios += [gain[kind]] if np.isfinite(gain[kind]) else []
        times = (1e3 * row[column] for column in columns)
        print(
            markdown_row(name, *times, *gain.values(), f"{rows or np.nan:,}", f"{difference:.0e}"), flush=True
        )
        worst = max(worst, difference)
    for kind, ratios in gains.items():
        if ratios:
            print(f"\n{kind} gain: geomean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")
    if worst > 1e-6:
        raise SystemExit(f"answers differ by {worst:.1e}")


if __name__ == "__main__":
    main()
