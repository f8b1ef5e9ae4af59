import pytest

from tests.formats.samples import GARDEN, OLD_XMLBIF, XMLBIF, assert_refused, changed, load_text


@pytest.mark.parametrize("text", [XMLBIF, OLD_XMLBIF, XMLBIF.replace(' VERSION="0.3"', ""), "\n\n" + XMLBIF])
def test_each_version_is_read_in_its_own_table_order(tmp_path, text):
    assert load_text(tmp_path, "xml", text) == GARDEN


def test_names_keep_their_spaces_brackets_and_quotes(tmp_path):
    net = load_text(tmp_path, "xml", XMLBIF.replace("hose", "A b [c]").replace("low", "&apos;(-inf-3]&apos;"))
    assert net.states["A b [c]"][1] == "'(-inf-3]'"


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ('TYPE="nature"', 'TYPE="continuous"', "continuous variables are not supported", 8, "rain"),
        ("<NAME>wet</NAME>", "<NAME>wet</NAME><TYPE>continuous</TYPE>", "continuous variables", 12, "wet"),
        ("<NAME>wet</NAME>", "", "<variable> has no <name>", 12, None),
        ("0.7 0.3", "0.7", r"11 numbers, but needs 12 \(2 x 2 x 3", 16, "wet"),
        ("<GIVEN>hose", "<GIVEN>pipe", "parent 'pipe' is not declared", 15, "wet"),
        ("<GIVEN>hose", "<GIVEN>rain", "needs 8", 16, "wet"),
        ("0.8</TABLE>", "0.8</TABLE><TABLE>1 0</TABLE>", "more than one <table>", 13, "rain"),
        ("0.8</TABLE>", "0.8</TABLE><ENTRY/>", "<entry> is not supported", 13, "rain"),
        ("<TABLE>0.2 0.8", "<GIVEN>wet</GIVEN><TABLE>1 0 1 0", "cycle", 13, "rain"),
        ("<NETWORK>", "<NETWORK><NODE><NAME>x</NAME></NODE>", "<node> is not part of XMLBIF", 7, None),
        ("</BIF>", "<NETWORK/></BIF>", "more than one <network>", 19, None),
        ("</NETWORK>\n</BIF>\n", "", "cut short", 18, None),
        (XMLBIF, "<smile/>", "looks like XDSL", 1, None),
    ],
)
def test_a_broken_file_is_refused_with_line_and_variable(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "xml", changed(XMLBIF, old, new), reason, line, variable)


def test_old_tables_under_the_new_version_are_ambiguous(tmp_path):
    text = changed(OLD_XMLBIF, "<BIF>", '<BIF VERSION="0.3">')
    assert_refused(tmp_path, "xml", text, "belongs to XMLBIF 0.2", 8, "wet")
