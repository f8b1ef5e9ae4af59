"""Averaged graphs from experiments, beside bnlearn's mbde score on the same rows.

    DIFFBAYES_DATA=... python -m benchmarks.experiments [sachs] [simulated]

Needs `Rscript`, or the program named in $RSCRIPT, with bnlearn. Times are CPU seconds. Prints Markdown.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import diffbayes as db
from benchmarks import gaussian_networks
from benchmarks.peers import data_folder, markdown_header, markdown_row, network_path


def ours(frame, resamples, **options):
    start = time.process_time()
    arcs = db.averaged_structure(db.arc_strength(frame, resamples, threads=1, **options)).arcs
    return arcs, time.process_time() - start


def mbde(frame, starts):
    """Its arcs and seconds, and then the rows as it has cut them."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "rows.csv"), index=False)
        script = Path(__file__).with_name("bnlearn_mbde.R")
        command = [os.environ.get("RSCRIPT", "Rscript"), script, path, str(starts)]
        seconds, *arcs = subprocess.check_output(command, text=True).splitlines()
        return ([tuple(arc.split()) for arc in arcs], float(seconds)), pd.read_csv(path)


def compared(title, frame, truth, resamples, starts):
    """Arc by arc, since experiments tell equivalent graphs apart."""
    results = {
        "`interventions=`": ours(frame, resamples, interventions="intervened"),
        "without that column": ours(frame.drop(columns="intervened"), resamples),
    }
    peer, levels = mbde(frame, starts)
    if frame.dtypes.iloc[0].kind == "f":
        results["`interventions=`, on bnlearn's levels"] = ours(levels, resamples, interventions="intervened")
    for method, (arcs, seconds) in (results | {"bnlearn `mbde`": peer}).items():
        right = len(truth.intersection(arcs))
        turned = len(truth.intersection(arc[::-1] for arc in arcs))
        wrong = [turned, len(arcs) - right - turned, len(truth) - right - turned]
        f1 = 2 * right / (len(arcs) + len(truth))
        print(
            markdown_row(title, method, right, *wrong, sum(wrong), f"{f1:.2f}", f"{seconds:.1f}"), flush=True
        )


def sachs():
    folder = data_folder() / "causal"
    truth = set(pd.read_csv(folder / "sachs-consensus.csv").itertuples(index=False, name=None))
    compared("sachs", pd.read_parquet(folder / "sachs.parquet"), truth, 50, 200)


def simulated():
    """2,000 observed rows, and 300 for each of six random variables, set to values that they often have."""
    rng = np.random.default_rng(0)
    nets = {name: db.load(network_path(name)) for name in ("child", "insurance")}
    nets["20 Gaussian numbers"] = gaussian_networks.network(gaussian_networks.random_nodes(rng, 20))
    for title, net in nets.items():
        engine = db.Engine(net)
        parts = [engine.sample(2000, seed=rng).assign(intervened="")]
        for v in rng.choice(net.variables, 6, replace=False).tolist():
            parts += [
                engine.sample(100, seed=rng, do={v: value}).assign(intervened=v) for value in parts[0][v][:3]
            ]
        frame = pd.concat(parts, ignore_index=True)
        if not net.formulas:  # or R would take some states for numbers, or for missing
            frame = frame.assign(**{v: "s" + frame[v].astype(str) for v in net.variables})
        compared(title, frame, set(net.dag.arcs), 20, 20)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        markdown_header("Rows", "Method", "Right", "Reversed", "Extra", "Missing", "Errors", "F1", "Seconds")
    )
    for part in sys.argv[1:] or ["sachs", "simulated"]:
        {"sachs": sachs, "simulated": simulated}[part]()
