import pytest

import diffbayes as db
from tests.formats.samples import BIF, GARDEN, numbered
from tests.helpers import run_cli


@pytest.fixture
def source(tmp_path):
    (tmp_path / "garden.bif").write_text(BIF)
    return tmp_path / "garden.bif"


def test_a_chain_of_conversions_changes_nothing(source):
    for name in ("a.net.gz", "a.xdsl", "a.json", "a.xml", "a.bif"):
        result = run_cli("convert", source, source := source.with_name(name))
        assert (result.code, result.out, result.err) == (0, "", f"Wrote {source}.\n")
    assert db.load(source) == GARDEN


def test_a_built_in_example_can_be_written_out(tmp_path):
    assert run_cli("convert", "asia", tmp_path / "a.net").code == 0
    assert db.load(tmp_path / "a.net") == db.examples.asia()


def test_converting_to_uai_warns_that_names_are_lost(source):
    result = run_cli("convert", source, source.with_suffix(".uai"))
    assert result.err.startswith("warning: UAI holds no names")
    assert db.load(source.with_suffix(".uai")) == numbered(GARDEN)


def test_options_name_the_formats_and_the_encoding(tmp_path):
    (tmp_path / "in.txt").write_text(BIF.replace("low", "lôw"), encoding="cp1252")
    command = ["convert", tmp_path / "in.txt", tmp_path / "out", "--from", "bif", "--to", "bif-quoted"]
    assert "--encoding" in run_cli(*command).err
    assert run_cli(*command, "--encoding", "cp1252").code == 0
    assert '"lôw"' in (tmp_path / "out").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["garden.bif", "./garden.bif"], "is the source"),
        (["garden.bif", "a.docx"], "a.docx: cannot tell the format"),
        (["garden.bif", "nowhere/a.net"], "No such folder"),
        (["garden.bif", "a.net", "--member", "1"], "--member must be from 0 to 0"),
        (["absent.bif", "old.net"], "absent.bif: No such file"),
        (["cut.bif", "old.net"], "cut.bif, line 18, variable 'wet': "),
    ],
)
def test_a_failure_is_one_message_and_harms_no_file(source, monkeypatch, arguments, message):
    monkeypatch.chdir(source.parent)
    source.with_name("cut.bif").write_text(BIF[:-20])
    source.with_name("old.net").write_text("old")
    before = {path: path.read_bytes() for path in source.parent.iterdir()}
    result = run_cli("convert", *arguments)
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert message in result.err
    assert {path: path.read_bytes() for path in source.parent.iterdir()} == before
