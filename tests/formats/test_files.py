import gzip

import pytest

import diffbayes as db
from diffbayes.formats import files
from tests.formats import samples
from tests.formats.samples import BIF, GARDEN, assert_refused, load_text

TEXTS = {"bif": samples.QUOTED_BIF, "net": samples.NET, "xml": samples.XMLBIF, "uai": samples.UAI}


@pytest.mark.parametrize("extension", TEXTS)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n").rstrip(),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["BOM", "CRLF", "CR", "padded", "gzipped without .gz"],
)
def test_how_an_editor_saved_the_file_makes_no_difference(tmp_path, extension, saved):
    clean = load_text(tmp_path, extension, TEXTS[extension])
    assert load_text(tmp_path, extension, saved(TEXTS[extension])) == clean


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 7), ("utf-16", 1)])
def test_other_encodings_must_be_named(tmp_path, encoding, line):
    content = BIF.replace("low", "lôw").encode(encoding)
    assert_refused(tmp_path, "bif", content, "not UTF-8 text.*`encoding`", line, None)
    assert load_text(tmp_path, "bif", content, encoding=encoding).states["hose"][1] == "lôw"
    with pytest.raises(db.FormatError, match="'latin-99' is not the name of a text encoding"):
        load_text(tmp_path, "bif", content, encoding="latin-99")


def test_the_format_comes_from_the_extension_or_the_option(tmp_path):
    assert load_text(tmp_path, "v2.BIF.GZ", BIF) == GARDEN
    assert load_text(tmp_path, "txt", BIF, format="BIF") == GARDEN
    assert_refused(tmp_path, "txt", BIF, r"should end in one of \.bif", None, None)
    with pytest.raises(db.FormatError, match="unknown format 'dsc'"):
        load_text(tmp_path, "bif", BIF, format="dsc")
    with pytest.raises(FileNotFoundError):
        db.load(tmp_path / "absent")


def test_gz_compresses_reproducibly(tmp_path):
    for name in ("a.bif", "a.bif.gz", "b.bif.gz"):
        db.save(GARDEN, tmp_path / name)
    packed = (tmp_path / "a.bif.gz").read_bytes()
    assert gzip.decompress(packed) == (tmp_path / "a.bif").read_bytes()
    assert packed == (tmp_path / "b.bif.gz").read_bytes()
    assert_refused(tmp_path, "bif.gz", packed[:-20], "damaged or cut short", None, None)


@pytest.mark.parametrize("name", ["a.bif", "a.json.gz"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, name):
    def pieces():
        yield "new"
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        files.write_text(tmp_path / name, pieces())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]
