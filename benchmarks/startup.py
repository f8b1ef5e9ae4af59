"""What comes before the steady state: whole processes beside pyAgrum's, each with an empty kernel cache.

    DIFFBAYES_DATA=... python -m benchmarks.startup [NETWORK ...] [--cpu] [--earlier SRC]

A process loads a BIF file and reads every marginal, with nothing or a fifth observed. The two sides take
turns, and a figure is a median. pyAgrum is stopped after 15 s, or at 8 GB; the ratio is then a bound.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import diffbayes as db
from benchmarks.peers import (
    Agrum,
    as_findings,
    data_folder,
    draw_cases,
    markdown_header,
    markdown_row,
    network_path,
    unpacked,
)

LARGEST = 12  # by table entries
REPEATS = 5
ENOUGH_SECONDS = 3
PEER_SECONDS = 15
PEER_BYTES = 8 << 30

# ru_maxrss would count the parent's memory too.
PEAK = "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1e3)"
OURS = f"""
import sys, diffbayes as db
net = db.load(sys.argv[1])
posterior = db.Engine(net).query(eval(sys.argv[2]))
[posterior.array(v) for v in net.variables]
{PEAK}
"""
THEIRS = f"""
import sys, pyagrum
net = pyagrum.loadBN(sys.argv[1])
engine = pyagrum.LazyPropagation(net)
engine.setNumberOfThreads(1)
engine.setEvidence(eval(sys.argv[2]))
engine.makeInference()
[engine.posterior(v).toarray() for v in net.nodes()]
{PEAK}
"""
README = """
import sys, diffbayes as db, pandas as pd
net = db.learn_network(pd.read_csv(sys.argv[1]))
db.Engine(net).query({"smoke": "yes", "xray": "yes"})["lung"]["yes"]
"""


def limit_peer():
    resource.setrlimit(resource.RLIMIT_CPU, (PEER_SECONDS, PEER_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))


class Runner:
    def __init__(self, by_cpu):
        self.clock = self._children_seconds if by_cpu else time.perf_counter

    @staticmethod
    def _children_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def run(self, *commands, source=None):
        """The seconds for these commands, which share a new cache, and the last one's result."""
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache} | ({"PYTHONPATH": source} if source else {})
            environment.pop("PYTHONDONTWRITEBYTECODE", None)
            start = self.clock()
            for command in commands:
                is_peer = THEIRS in command
                result = subprocess.run(
                    [sys.executable, *map(str, command)],
                    env=environment,
                    check=not is_peer,
                    capture_output=True,
                    text=True,
                    preexec_fn=limit_peer if is_peer else None,
                )
            return self.clock() - start, result

    def in_turns(self, *commands):
        """For each command, its median seconds and its last result."""
        rounds = []
        while (
            len(rounds) < REPEATS and sum(seconds for each in rounds for seconds, _ in each) < ENOUGH_SECONDS
        ):
            rounds.append([self.run(command) for command in commands])
        return [(statistics.median(s for s, _ in runs), runs[-1][1]) for runs in zip(*rounds, strict=True)]


def compare_processes(runner, names):
    nets = {name: db.load(network_path(name)) for name in names}
    titles = ["seconds", "pyAgrum", "ratio", "MB", "pyAgrum"]
    print(markdown_header("network", *titles, "a fifth observed: seconds", *titles[1:]))
    ratios = {"nothing": {}, "a fifth": {}}
    for name, net in nets.items():
        folder, plain = unpacked(network_path(name))
        cells = []
        with folder:
            for observed, case in zip(ratios, ({}, as_findings(draw_cases(net, 1))[0]), strict=True):
                (ours, own), (theirs, peer) = runner.in_turns(
                    *(["-c", script, plain, json.dumps(case)] for script in (OURS, THEIRS))
                )
                if peer.returncode and not Agrum.load(network_path(name)):
                    cells += [ours, "", "", float(own.stdout), ""]
                    continue
                ratios[observed][name] = ours / theirs
                shown = f"over {theirs:.2g}" if peer.returncode else theirs
                cells += [ours, shown, ours / theirs, float(own.stdout), float(peer.stdout or "nan")]
        print(markdown_row(name, *cells), flush=True)
    largest = sorted(nets, key=lambda name: -sum(table.size for _, table in nets[name].parameters))[:LARGEST]
    for observed, own in ratios.items():
        worst = max(own, key=own.get)
        mean = statistics.geometric_mean(own[name] for name in largest if name in own)
        print(
            f"\nWith {observed} observed, the greatest ratio is {own[worst]:.2f} ({worst}), "
            f"and the geometric mean over the {len(largest)} largest {mean:.2f}"
        )


def compare_commands(runner):
    folder, alarm = unpacked(network_path("alarm"))
    with folder:
        commands = (["-m", "diffbayes", command, alarm] for command in ("query", "info"))
        (script, result), (query, _), (info, _) = runner.in_turns(["-c", OURS, alarm, "{}"], *commands)
    print(
        f"\nOn alarm the script takes {script:.2f} s and {float(result.stdout):.0f} MB; "
        f"`query` takes {query - script:.2f} s more, and `info` {info - script:.2f} s"
    )
    with tempfile.TemporaryDirectory() as cache:
        demo = [sys.executable, "-m", "diffbayes", "query", "asia", "-e", "smoke=yes", "-e", "xray=yes"]
        subprocess.run(demo, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True, capture_output=True)
        print(f"`make demo` compiles {len(list(Path(cache).rglob('*.nbc')))} kernels")


def compare_releases(runner, earlier):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "patients.csv")
        sample = ["-m", "diffbayes", "sample", "asia", "-n", 20000, "--seed", 1, "-o", table]
        jobs = {
            "The README's first example": [sample, ["-c", README, table]],
            "`diffbayes compile`": [["-m", "diffbayes", "compile"]],
        }
        for title, commands in jobs.items():
            seconds = []
            for source in (None, earlier) if earlier else (None,):
                table.unlink(missing_ok=True)
                seconds.append(runner.run(*commands, source=source)[0])
            before = f", against {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} of it" if earlier else ""
            print(f"{title} takes {seconds[0]:.1f} s{before}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", nargs="*", help="only these, and no compiling")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument(
        "--earlier", metavar="SRC", help="the folder `src` of another version to compare with"
    )
    options = parser.parse_args()
    runner = Runner(options.cpu)
    names = sorted(path.name.split(".")[0] for path in (data_folder() / "networks").iterdir())
    compare_processes(runner, options.networks or names)
    compare_commands(runner)
    if options.earlier or not options.networks:
        compare_releases(runner, options.earlier)


if __name__ == "__main__":
    main()
