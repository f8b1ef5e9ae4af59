import pytest
from jinja2 import UndefinedError

import diffbayes as db
from diffbayes.report import case_report
from diffbayes.report.page import name, render


def test_control_characters_are_spelled_out_in_names_and_in_the_title():
    variable = "</title>{{ 1 }}\x1b\u202e"
    html = case_report(db.BayesNet({variable: []}, {variable: [0.5, 0.5]}), variable)
    shown = r"&lt;/title&gt;{{ 1 }}\x1b\u202e"
    assert f"<title>What the findings say about {shown}</title>" in html
    assert f"<h1>What the findings say about <bdi>{shown}</bdi></h1>" in html
    assert not {"\x1b", "\u202e"} & set(html)


def test_a_long_name_loses_its_middle_and_may_break_anywhere():
    assert name("a" * 100 + "z" * 100) == f'<bdi class="long">{"a" * 80}…{"z" * 80}</bdi>'


def test_a_fact_that_is_missing_is_an_error_and_not_a_blank():
    with pytest.raises(UndefinedError, match="questions"):
        render("case.html")
