"""pyAgrum and pgmpy behind the calls that the benchmarks time, and the cases that all sides answer."""

import gzip
import importlib
import logging
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import diffbayes as db


def data_folder():
    if not os.environ.get("DIFFBAYES_DATA"):
        sys.exit("Set DIFFBAYES_DATA to the folder of reference data.")
    return Path(os.environ["DIFFBAYES_DATA"])


def network_path(name):
    return data_folder() / "networks" / f"{name}.bif.gz"


clock = time.perf_counter


def timed(function, *arguments, **options):
    start = clock()
    result = function(*arguments, **options)
    return result, clock() - start


def within(seconds, function, *arguments):
    """`function(*arguments)` in a forked process, or None if that fails or takes longer."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(function(*arguments)))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def markdown_row(*cells):
    """Floats get three significant digits; NaN is an empty cell."""
    texts = (f"{float(f'{cell:.3g}'):,g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return "| " + " | ".join("" if text == "nan" else text for text in texts) + " |"


def markdown_header(*titles):
    return f"{markdown_row(*titles)}\n|---{'|--:' * (len(titles) - 1)}|"


def draw_cases(net, count, observed="fifth", seed=0):
    """Cases drawn from the network. Each has a fresh random fifth, the leaves, or nothing observed."""
    rng = np.random.default_rng(seed)
    frame = db.Engine(net).sample(count, seed=rng)
    size = len(net.variables)
    if observed == "fifth":
        seen = rng.permuted(np.tile(np.arange(size) < max(1, size // 5), (count, 1)), axis=1)
    else:
        inner = {parent for parents in net.parents.values() for parent in parents}
        seen = np.tile([observed == "leaves" and v not in inner for v in net.variables], (count, 1))
    return frame.where(seen)


def as_findings(frame):
    return [{v: s for v, s in row.items() if isinstance(s, str)} for row in frame.to_dict("records")]


def unpacked(path):
    """The peers do not read .gz; unpacking is not counted against them."""
    folder = tempfile.TemporaryDirectory()
    plain = Path(folder.name) / Path(path).stem
    plain.write_bytes(gzip.decompress(Path(path).read_bytes()))
    return folder, str(plain)


def import_peers():
    """Quietly, and before any clock starts."""
    with warnings.catch_warnings(action="ignore"):
        for module in ("pyagrum", "pgmpy.inference", "pgmpy.readwrite"):
            importlib.import_module(module)
    logging.getLogger("pgmpy").setLevel(logging.ERROR)


class Agrum:
    """One of pyAgrum's exact engines, kept between cases as its users do."""

    SETTINGS = tuple(
        (engine, threads)
        for engine in ("LazyPropagation", "ShaferShenoyInference")
        for threads in sorted({1, os.cpu_count()})
    )

    def __init__(self, network, engine, threads):
        import pyagrum

        self.names = [network.variable(node).name() for node in sorted(network.nodes())]
        self.engine = getattr(pyagrum, engine)(network)
        self.engine.setNumberOfThreads(threads)
        self.engine.junctionTree()  # its planning

    @staticmethod
    def load(path):
        """The network and the seconds to load it, or None if pyAgrum refuses the file."""
        import pyagrum

        folder, plain = unpacked(path)
        with folder:
            try:
                return timed(pyagrum.loadBN, plain)
            except pyagrum.GumException:
                return None

    def answer(self, findings):
        self.engine.setEvidence(findings)
        self.engine.makeInference()
        return {name: self.engine.posterior(name).toarray() for name in self.names}


class Pgmpy:
    def __init__(self, path):
        import_peers()
        from pgmpy.inference import VariableElimination
        from pgmpy.readwrite import BIFReader

        folder, plain = unpacked(path)
        with folder:
            self.model = BIFReader(plain).get_model()
        self.engine = VariableElimination(self.model)

    def answer(self, findings):
        hidden = [v for v in self.model.nodes if v not in findings]
        return {v: self.engine.query([v], findings, show_progress=False).values for v in hidden}
