"""Files that other tools wrote."""

import gzip
import re

import numpy as np
import pytest

import diffbayes as db
from tests.formats.samples import EXTENSIONS, numbered, save_quietly

FOLDERS = ["bif", "continuous", "net", "netica", "uai*", "xdsl", "xmlbif"]
REFUSED = {
    "carpo.bif": "'property function max' is not supported",
}
DECLARATION = (
    rb"(?m)^\s*(?:variable|(?:continuous )?node)\s"
    rb"|^\s*<(?:VARIABLE|cpt|deterministic|noisymax|equation|decision|utility)\b"
)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_file_loads_whole_or_is_refused_by_name(data):
    paths = [path for folder in FOLDERS for path in data.glob(f"formats/{folder}/*")]
    paths = [path for path in paths if path.suffix not in (".MAR", ".MAP", ".PR", ".evid")]
    assert len(paths) > 60
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(db.FormatError, match=REFUSED[path.name]):
                db.load(path)
            continue
        net, findings = db.load(path), path.with_suffix(".uai.evid")
        if isinstance(net, db.DynamicNet):
            assert len(net._tied) == len(re.findall(DECLARATION, path.read_bytes())), path
        elif path.suffix != ".uai":
            notes = len(net.annotations.notes) if path.parent.name == "netica" else 0
            assert len(net.variables) + notes == len(re.findall(DECLARATION, path.read_bytes())), path
        elif findings.exists():
            assert all(state in net.states[v] for v, state in db.load_evidence(findings).items()), path


def test_the_repository_networks_load_whole(data):
    paths = list(data.glob("networks/*.bif.gz"))
    assert len(paths) == 24
    for path in paths:
        assert len(db.load(path).variables) == gzip.decompress(path.read_bytes()).count(b"\nvariable ")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *[(f"bif/javabayes-{n}.bif", f"xmlbif/javabayes-{n}-v03.xml") for n in ("dog", "asia", "alarm")],
        *[(f"bif/javabayes-{n}.bif", f"xmlbif/javabayes-{n}-v02.xml") for n in ("dog", "asia")],
        ("xdsl/noisyor-cancer.xdsl", "xdsl/noisyor-cancer-as-cpt.xdsl"),
        ("bif/bnlearn-asia.bif", "xdsl/genie-asia-deterministic.xdsl"),
        ("bif/bnlearn-asia.bif", "net/pyagrum-asia.net"),
        ("bif/bnlearn-child.bif", "net/bnlearn-child.net"),
    ],
)
def test_twins_have_equal_tables(data, first, second):
    one, other = db.load(data / "formats" / first), db.load(data / "formats" / second)
    assert (one.states, one.parents) == (other.states, other.parents)
    for v in one.variables:
        assert np.allclose(one.tables[v], other.tables[v], rtol=0, atol=1e-12), v


def test_noisy_or_gives_the_known_risk_for_a_smoker(data):
    net = db.load(data / "formats/xdsl/noisyor-cancer.xdsl")
    family = ("LungCancer", *net.parents["LungCancer"])
    index = [net.states[v].index("True" if v in ("LungCancer", "Smoker") else "False") for v in family]
    assert net.tables["LungCancer"][tuple(index)] == pytest.approx(0.6139, abs=1e-12)


@pytest.mark.parametrize(
    "name", ["networks/child.bif.gz", "networks/water.bif.gz", "formats/xmlbif/weka-AGO.xml"]
)
def test_real_networks_survive_every_format(data, tmp_path, name):
    net = db.load(data / name)
    for extension in EXTENSIONS:
        copy = db.load(save_quietly(net, tmp_path / f"a.{extension}"))
        assert copy == (numbered(net) if extension == "uai" else net)
