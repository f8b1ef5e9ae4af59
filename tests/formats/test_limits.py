import gzip
import json

import numpy as np
import pytest

import diffbayes as db
from diffbayes.formats import files
from diffbayes.formats.common import limits
from tests.formats.mutations import damaged_file, originals, outcome
from tests.formats.samples import BIF, EXTENSIONS, GARDEN, NET, assert_refused, load_text, save_quietly


def star(extension, count):
    """A short file in which `c` has `count` binary parents."""
    parents = [f"p{at}" for at in range(count)]
    names, listed = [*parents, "c"], " ".join(parents)
    if extension == "bif":
        text = "".join(f"variable {v} {{ type discrete [2] {{ a b }}; }}" for v in names)
        return text + f"probability (c | {listed}) {{ default 1 0; }}"
    if extension == "net":
        return "".join(f"node {v} {{ states = (a b); }}" for v in names) + f"potential (c | {listed}) {{}}"
    if extension == "dne":
        roots = "".join(f"node {v} {{ states = (a, b); }};" for v in parents)
        return f"bnet n {{ {roots} node c {{ states = (a, b); parents = ({', '.join(parents)}); }}; }};"
    if extension == "xdsl":
        states = '<state id="a"/><state id="b"/>'
        roots = "".join(f'<cpt id="{v}">{states}<probabilities>1 0</probabilities></cpt>' for v in parents)
        # No parent has an off state, so it has to be expanded.
        gate = f"<parents>{listed}</parents><parameters>{'1 0 ' * (2 * count + 1)}</parameters>"
        return f'<smile><nodes>{roots}<noisymax id="c">{states}{gate}</noisymax></nodes></smile>'
    if extension == "uai":
        return f"BAYES {count + 1} {'2 ' * (count + 1)} 1 {count + 1} {' '.join(map(str, range(count + 1)))}"
    variables = [{"name": v, "states": [0, 1], "parents": parents, "table": []} for v in ["c", *parents]]
    return json.dumps(
        {"format": "diffbayes", "version": 1, "kind": "bayesnet", "model": {"variables": variables}}
    )


@pytest.mark.parametrize("extension", ["bif", "net", "xdsl", "dne", "uai", "json"])
@pytest.mark.parametrize(("count", "reason"), [(45, "past the limit of 50,000,000"), (70, "64")])
def test_a_huge_declared_table_is_refused_before_it_is_made(tmp_path, extension, count, reason):
    with pytest.raises(db.FormatError, match=reason):
        load_text(tmp_path, extension, star(extension, count))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_the_entry_limit_counts_all_tables_in_reading_and_writing(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 17)
    path = save_quietly(GARDEN, tmp_path / f"a.{extension}")
    db.load(path)
    monkeypatch.setattr(limits, "MAX_ENTRIES", 16)
    for job in (lambda: db.load(path), lambda: db.save(GARDEN, path)):
        with pytest.raises(db.FormatError, match="past the limit of 16"):
            job()


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_table_may_have_64_axes(tmp_path, extension):
    roots = [f"p{at}" for at in range(63)]
    tables = dict.fromkeys(roots, (1,)) | {"c": np.reshape([0.25, 0.75], [2] + [1] * 63)}
    net = db.BayesNet(dict.fromkeys(roots, ()) | {"c": roots}, tables)
    loaded = db.load(save_quietly(net, tmp_path / f"a.{extension}"))
    assert np.array_equal(loaded.factors[-1][1], tables["c"])


@pytest.mark.parametrize(
    ("extension", "text", "reason", "line", "variable"),
    [
        ("uai", "MARKOV 1 1000000000000 0", "states in all are past the limit", 1, None),
        ("uai", "MARKOV 1000000000000 2", "cut short", 1, 1),
        ("xml", "<a>" * 10_000, "nested past the limit of 100", 1, None),
        ("json", "[" * 100_000, "nested past the limit of 100", None, None),
        ("net", NET.replace("(0.2 0.8)", "(" * 101 + "1 1" + ")" * 101), "nested past the limit", 5, "rain"),
    ],
    ids=["states", "variables", "XML", "JSON", "NET"],
)
def test_huge_counts_and_deep_nesting_are_refused(tmp_path, extension, text, reason, line, variable):
    assert_refused(tmp_path, extension, text, reason, line, variable)


def test_the_size_limit_applies_to_the_unpacked_text(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 400)
    packed = gzip.compress(BIF.encode())
    assert len(packed) < 400
    assert_refused(tmp_path, "bif.gz", packed, "past the limit", None, None)
    assert_refused(tmp_path, "bif", BIF, "past the limit", None, None)
    with pytest.raises(db.FormatError, match="would not load"):
        db.save(GARDEN, tmp_path / "out.bif.gz")
    assert not (tmp_path / "out.bif.gz").exists()


def test_a_table_longer_than_one_piece_of_text_is_read_whole(tmp_path):
    weights = np.random.default_rng(0).random(60_000)
    net = db.MarkovNet({0: range(len(weights))}, [([0], weights)])
    assert db.load(save_quietly(net, tmp_path / "a.uai")) == net
    assert (tmp_path / "a.uai").stat().st_size > 2**20


def test_a_damaged_file_gives_a_network_or_a_format_error(tmp_path):
    sound = originals(tmp_path)
    outcomes = [outcome(damaged_file(sound, seed, tmp_path)) for seed in range(3000)]
    assert 100 < outcomes.count("loaded") < outcomes.count("refused")
