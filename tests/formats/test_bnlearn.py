"""What we write as BIF and NET must load whole in R's bnlearn, which reads lines by regular expressions."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import diffbayes as db
from diffbayes.classifiers import TAN
from tests.formats.samples import ANNOTATED, save_quietly
from tests.helpers import random_network

NAMES = [
    *[
        "Sepal.Length",
        "blood-pressure",
        "[5.55, 6.15)",
        "(0, 5]",
        "low (mild)",
        "<10%",
        ">=7.5",
        "a, b",
        "{a",
        "}",
    ],
    *[
        "node a",
        "US states (50)",
        "states = (",
        "potential (a",
        "a",
        "ab",
        "value",
        "NA",
        " ",
        "é",
        "a//b",
        "a|b",
    ],
    *["_x", "1", "x;", "table", "type discrete", "my_node", "my_variable", "model_data = ", "impossible"],
]
READ = """
for (path in commandArgs(TRUE)) {
  options(warn = 2)
  net <- if (endsWith(path, ".bif")) bnlearn::read.bif(path) else bnlearn::read.net(path)
  for (node in net) cat(match(node$parents, names(net)) - 1, "|", sprintf("%.17g", node$prob), "\\n")
}
"""


def renamed(seed):
    net, rng = random_network(seed, 8), np.random.default_rng(seed)
    name = dict(zip(net.variables, rng.permutation(NAMES).tolist(), strict=False))
    return db.BayesNet(
        {name[v]: [name[p] for p in net.parents[v]] for v in name},
        {name[v]: net.tables[v] for v in name},
        {name[v]: rng.permutation(NAMES)[: len(net.states[v])].tolist() for v in name},
        annotations=db.Annotations(
            *rng.choice(NAMES, 2).tolist(),
            {name[v]: db.Annotation(*rng.choice(NAMES, 2).tolist(), (seed, 5)) for v in list(name)[::2]},
        ),
    )


@pytest.fixture(scope="module", params=["bif", "net"])
def saved(request, tmp_path_factory):
    """Networks by their files. The classifier has intervals, and an idle feature of one state."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("bnlearn")
    y = rng.integers(3, size=300)
    classifier = TAN().fit(np.column_stack([y + rng.normal(0, 0.3, 300), np.ones(300)]), y)
    nets = [classifier.network_, ANNOTATED, *map(renamed, range(30))]
    return {save_quietly(net, folder / f"{at}.{request.param}"): net for at, net in enumerate(nets)}


def test_files_follow_bnlearns_rules_and_keep_the_true_names(saved):
    for path, net in saved.items():
        text = re.sub("%.*" if path.suffix == ".net" else "//.*", "", path.read_text("utf-8"))
        if path.suffix == ".net":
            # A keyword counts anywhere in a line, and a list ends at the first bracket, quoted or not.
            names = re.findall(r"node (.*)", text.partition("\npotential")[0])
            states = [re.findall('"(.*?)"', listed) for listed in re.findall(r"states[\s=]*\((.*?)\)", text)]
            assert len(re.findall(r"potential\s*\(", text)) == len(names)
            assert text.count("{") == text.count("}") == 2 * len(names) + 1
        else:
            names = re.findall(r"(?m)^variable (.*) \{", text)
            states = [listed.split(",") for listed in re.findall(r"\] \{(.*)\}", text)]
        assert [bool(re.fullmatch(r"\w+", name, re.ASCII)) for name in names] == [True] * len(net.variables)
        # A variable of one state would be dropped.
        assert list(map(len, states)) == [max(len(net.states[v]), 2) for v in net.variables]
        copy = db.load(path)
        for ours, theirs in zip(net.states.values(), copy.states.values(), strict=True):
            assert theirs in (ours, tuple(map(str, ours)))
        assert copy.variables == tuple(map(str, net.variables))


def test_bnlearn_reads_every_arc_and_table(saved, tmp_path):
    probe = ["Rscript", "-e", "library(bnlearn)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("there is no Rscript with bnlearn on PATH")
    (tmp_path / "read.R").write_text(READ)
    lines = subprocess.check_output(["Rscript", tmp_path / "read.R", *saved], text=True).splitlines()
    families = [(net, v) for net in saved.values() for v in net.variables]
    for line, (net, v) in zip(lines, families, strict=True):
        parents, numbers = (part.split() for part in line.split("|"))
        assert tuple(net.variables[int(at)] for at in parents) == net.parents[v]
        shape = net.tables[v].shape
        table = np.array(numbers, float).reshape(np.maximum(shape, 2), order="F")
        assert table[tuple(map(slice, shape))] == pytest.approx(net.tables[v], abs=1e-12)
