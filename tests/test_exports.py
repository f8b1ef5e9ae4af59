import ast
import inspect

import pandas as pd
import pytest

import diffbayes as db
from diffbayes import errors


def test_type_checkers_find_every_public_name():
    names = {}
    for statement in ast.walk(ast.parse(inspect.getsource(db))):
        if isinstance(statement, ast.ImportFrom):
            exec(ast.unparse(statement), names)
    assert [name for name in db.__all__ if names.get(name) is not getattr(db, name)] == []


def test_every_error_is_exported():
    classes = [each for each in vars(errors).values() if inspect.isclass(each)]
    assert {each.__name__ for each in classes if issubclass(each, Exception)} <= set(db.__all__)


def test_results_are_of_exported_classes():
    net = db.examples.asia()
    engine = db.Engine(net)
    results = [engine.query(), engine.mpe(), engine.gradients(), engine.case(), net.dag.cpdag()]
    results += [engine.query_batch(engine.sample(1)), db.compare(net, net)]
    results += [db.decide(db.examples.oil_wildcatter())]
    assert [each for each in results if getattr(db, type(each).__name__) is not type(each)] == []


@pytest.mark.parametrize(
    ("analysis", "arguments"),
    [
        ("explain", ("lung", {"xray": "yes"})),
        ("sensitivity", ("lung", "yes", {"xray": "yes"})),
        ("rank_observations", ("lung", {"xray": "yes"})),
        ("validate", (pd.DataFrame({"lung": ["yes", "no"], "xray": "yes"}),)),
    ],
)
def test_every_analysis_takes_a_network_or_an_engine(analysis, arguments):
    net, analyse = db.examples.asia(), getattr(db, analysis)
    pd.testing.assert_frame_equal(analyse(net, *arguments), analyse(db.Engine(net), *arguments))
    with pytest.raises(TypeError, match="not str"):
        analyse("asia", *arguments)
