"""What a new process loads. Each of these libraries takes longer to import than a query to answer."""

import os
import subprocess
import sys

import pytest

import diffbayes as db

HEAVY = {"numba", "pandas", "scipy", "sklearn", "matplotlib", "jax"}
# A script has about as long for all its imports as NumPy takes for its own.
SLOW_FOR_A_SCRIPT = {"numpy.random", "logging", "multiprocessing", "proclimits", "subprocess", "typer"}
COMMANDS = """
from diffbayes.cli import main
for line in {lines!r}:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
"""


@pytest.fixture
def imported(tmp_path):
    """The modules that some code loads, with an empty kernel cache and "net.bif" at hand."""
    db.save(db.examples.asia(), tmp_path / "net.bif")

    def run(code, **environment):
        script = f"import sys, diffbayes as db\n{code}\nprint(*sys.modules)"
        environment |= {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        result = subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=os.environ | environment,
            text=True,
            capture_output=True,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return set(result.stdout.splitlines()[-1].split())

    return run


def test_a_script_that_asks_a_network_loads_little_but_numpy(imported):
    code = "e = db.Engine(db.load('net.bif')); e.query({'xray': 'yes'}); e.query(targets='lung'); e.mpe()"
    assert imported(code) & (HEAVY | SLOW_FOR_A_SCRIPT) == set()


def test_query_and_info_load_no_heavy_library(imported):
    lines = ["query net.bif -e xray=yes", "query asia --mpe", "info net.bif", "info asia lung"]
    assert imported(COMMANDS.format(lines=lines)) & HEAVY == set()


def test_the_first_answers_of_every_kind_need_no_numba(imported):
    lines = [
        "sample asia -n 2000 --seed 1 -o cases.csv",
        "discover cases.csv -o learned.json",
        "sample asia -n 50 -e dysp=yes -o few.csv",
        "score asia few.csv -t lung --keep lung -o scores.csv",
        "explain asia -t lung -e smoke=yes -e xray=yes",
        "sensitivity asia -t lung=yes -e xray=yes",
        "next asia -t lung -e dysp=yes",
        "decide oil --information",
    ]
    quiet = "import io; sys.stderr = io.StringIO()"
    assert "numba" not in imported(quiet + COMMANDS.format(lines=lines))


def test_answers_come_where_the_compiler_is_switched_off(imported):
    code = """
engine = db.Engine(db.examples.asia()).compile()
assert round(engine.query({"smoke": "yes", "xray": "yes"})["lung"]["yes"], 3) == 0.646
moves = [[0.9, 0.2], [0.1, 0.8]]
first = db.BayesNet({"hidden": [], "seen": ["hidden"]}, {"hidden": [0.5, 0.5], "seen": moves})
following = db.DynamicNet(first, {"hidden": ([("hidden", -1)], moves)}).filter()
assert abs(following.update({"seen": 0})["hidden"][0] - 0.9 / 1.1) < 1e-12
"""
    imported(code, NUMBA_DISABLE_JIT="1")
