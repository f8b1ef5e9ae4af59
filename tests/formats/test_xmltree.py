import pytest

import diffbayes as db
from tests.formats.samples import GARDEN, XDSL, XMLBIF, assert_refused, changed, load_text


def test_entities_are_refused_unexpanded(tmp_path):
    text = changed(XMLBIF, "]>", '<!ENTITY a "yes">]>').replace(">yes<", ">&a;<")
    assert_refused(tmp_path, "xml", text, "entity 'a' is not allowed", 5, None)


def test_an_outside_dtd_is_not_read(tmp_path):
    (tmp_path / "bif.dtd").write_text('<!ENTITY a "yes">')
    text = f'<!DOCTYPE BIF SYSTEM "{tmp_path / "bif.dtd"}">' + XMLBIF[XMLBIF.index("<BIF") :]
    assert load_text(tmp_path, "xml", text) == GARDEN
    assert_refused(tmp_path, "xml", text.replace(">yes<", ">&a;<"), "entity 'a'", 3, None)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "UTF-8", "UTF-16"])
def test_the_declared_encoding_is_used(tmp_path, encoding):
    text = XDSL.replace("ISO-8859-1", encoding).replace("low", "lôw")
    assert load_text(tmp_path, "xdsl", text.encode(encoding)).states["hose"][1] == "lôw"


@pytest.mark.parametrize(("declared", "true"), [("UTF-8", "cp1251"), ("Shift_JIS", "shift_jis")])
def test_an_unusable_declaration_can_be_overridden(tmp_path, declared, true):
    content = XDSL.replace("ISO-8859-1", declared).replace("low", "мало").encode(true)
    with pytest.raises(db.FormatError, match="`encoding`"):
        load_text(tmp_path, "xdsl", content)
    assert load_text(tmp_path, "xdsl", content, encoding=true).states["hose"][1] == "мало"
