import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln

import diffbayes as db
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discovery import Discovery
from diffbayes.learning.structure.scores import SCORES, Score, Scorer
from tests.helpers import all_dags

GRAPH = {"a": [], "b": ["a"], "c": ["b"], "d": ["a", "c"]}


def table():
    i = np.arange(300)
    a = i % 3
    b = (i * i // 7 + a) % 2
    c = ((i // 5) % 4) * (b | (i % 11 == 0))
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": (c + a * (i % 4 == 0)) % 3})


@pytest.mark.parametrize(
    ("options", "of_bnlearn"),
    [
        ({"score": "bic"}, -989.7348025818),
        ({"score": "bdeu"}, -964.5185388270),
        ({"score": "bdeu", "equivalent_sample_size": 10}, -951.3968702596),
    ],
)
def test_scores_equal_those_of_bnlearn_5_1(options, of_bnlearn):
    assert db.score_structure(GRAPH, table(), **options) == pytest.approx(of_bnlearn, abs=1e-5)


def test_qnml_is_near_bnlearns_whose_regret_is_exact():
    assert db.score_structure(GRAPH, table(), score="qnml") == pytest.approx(-950.8848260066, abs=0.2)


def test_a_score_needs_complete_rows():
    with pytest.raises(ValueError, match="'b' has empty cells"):
        db.score_structure(GRAPH, table().assign(b=lambda frame: frame["b"].where(frame.index > 0)))


def regret(rows, cells):
    ratio = cells / rows
    c = 0.5 + 0.5 * math.sqrt(1 + 4 / ratio)
    return (cells > 1) * (
        rows * (math.log(ratio) + (ratio + 2) * math.log(c) - 1 / c) - math.log(c + 2 / ratio) / 2
    )


def by_the_book(rows, name, variable, parents):
    counts = np.zeros(rows.sizes[[*parents, variable]])
    np.add.at(counts, tuple(rows.states[[*parents, variable]]), rows.weights)
    counts = counts.reshape(-1, counts.shape[-1])
    totals, total = counts.sum(axis=1), counts.sum()
    if name == "bdeu":
        prior = 1 / counts.size
        of_columns = gammaln(1 / len(counts)) - gammaln(1 / len(counts) + totals)
        return of_columns.sum() + (gammaln(prior + counts) - gammaln(prior)).sum()
    seen = counts > 0
    likelihood = counts[seen] @ np.log((counts / totals.clip(1e-300)[:, None])[seen])
    if name == "bic":
        return likelihood - math.log(total) / 2 * (counts.size - len(counts))

    def cost(cells, members):
        used = np.count_nonzero(cells)
        sparse = math.log(math.comb(cells.size, used)) + regret(total, used)
        if name == "qnml":
            return regret(total, cells.size)
        return (
            min(regret(total, cells.size), sparse)
            + 2 * used**2 / total
            + (total + 2 * used**2 / total) * max(members - 1, 0) * (used > total / 2)
        )

    return (
        likelihood
        - cost(counts, len(parents) + 1)
        + cost(totals, len(parents))
        - (name == "sparse") * len(parents) * (math.log(len(rows.sizes)) + max(75 / total - 0.75, 0))
    )


@given(st.integers(0, 10**6), st.sampled_from(SCORES), st.sampled_from(["ones", "few", "many", "fractions"]))
def test_families_score_as_their_formulas_say_however_they_are_counted(seed, name, weighting):
    rng = np.random.default_rng(seed)
    sizes, count = rng.choice([1, 2, 3, 7, 15, 40], 5), int(rng.choice([3, 64, 513, 1500]))
    states = (rng.random((5, count)) ** 3 * sizes[:, None]).astype(np.int32)
    weights = {
        "ones": 1.0,
        "few": rng.integers(1, 4, count),
        "many": 70000.0,
        "fractions": 1 + rng.random(count),
    }
    rows = CodedRows(states, sizes, np.ones(count) * weights[weighting])
    scorer = Scorer(rows, Score(name), max_entries=40**3)
    for _ in range(12):
        variable, *parents = rng.permutation(5)[: rng.integers(1, 4)].tolist()
        expected = by_the_book(rows, name, variable, parents)
        assert scorer.family(variable, parents) == pytest.approx(expected, rel=1e-9, abs=1e-4)


@pytest.mark.parametrize("name", SCORES)
def test_equivalent_graphs_score_exactly_alike(name):
    states = table().to_numpy(np.int32).T.copy()
    scorer, by_class = (
        Scorer(CodedRows(states, states.max(axis=1).astype(int) + 1, np.ones(300)), Score(name)),
        {},
    )
    for dag in all_dags(4):
        by_class.setdefault(dag.cpdag(), set()).add(scorer.gain([dag.parents[v] for v in range(4)]))
    assert len(by_class) == 185
    assert all(len(scores) == 1 for scores in by_class.values())


def test_a_regression_scores_as_gaussian_bic():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 3)) @ np.array([[1, 0, 1], [0, 1, 1], [0, 0, 1.0]])
    discovery = Discovery.of(pd.DataFrame(values), {})
    scorer = Scorer(discovery.rows, Score(), trends=discovery.search.trends)
    values -= values.mean(axis=0)
    residual = np.linalg.lstsq(values[:, :2], values[:, 2])[1][0] / (values[:, 2] ** 2).sum()
    gain = scorer.family(2, [0, 1]) - scorer.family(2, [])
    assert gain == pytest.approx(-3997 / 2 * math.log(residual) - math.log(4000) - 2 * math.log(3))


def scorer_of(frame):
    discovery = Discovery.of(frame, {})
    return Scorer(discovery.rows, Score(), trends=discovery.search.trends)


def test_a_switching_regression_scores_as_one_regression_for_each_state():
    rng = np.random.default_rng(0)
    kind, (x, z, noise) = rng.integers(3, size=900), rng.uniform(-1, 1, (3, 900))
    y = (kind - 1) * x + z + (1 + kind) * noise / 4
    scorer = scorer_of(pd.DataFrame({"kind": np.array([*"abc"])[kind], "x": x, "y": y, "z": z}))
    lines = scorer.scoring.trends.switches.lines
    doubt = scorer.scoring.trends.switches.doubts[2]
    expected = (1 + doubt) * math.log(900) / 2 - 3 * math.log(4)
    for own in (scorer.rows.states[0] == state for state in range(3)):
        seen, left = own.sum(), np.linalg.lstsq(lines[[1, 3, 4]][:, own].T, lines[2, own])[1][0]
        expected -= seen / 2 * math.log(left / seen) + 20 / (seen - 5) + (3 + doubt) * math.log(seen) / 2
    assert scorer.family(2, [0, 1, 3]) - scorer.family(2, []) == pytest.approx(expected)


def test_a_switching_family_scores_the_same_whatever_was_scored_before():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(3, size=(3, 600))
    x, noise = rng.normal(size=(2, 600))
    frame = pd.DataFrame(
        {"a": a, "b": b, "c": np.array([*"uvw"])[c], "x": x, "y": (a - b + c - 1) * x + noise}
    )
    families = [own for size in range(1, 5) for own in permutations(range(4), size)]
    forwards, backwards = (
        {own: scorer.family(4, own) for own in order}
        for order in (families, families[::-1])
        for scorer in [scorer_of(frame)]
    )
    assert forwards == pytest.approx(backwards)
