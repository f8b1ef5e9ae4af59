"""Inference on regressions, against quadrature."""

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.inference.numeric.learned import case as one_case
from diffbayes.inference.numeric.learned.forwards import Forwards
from tests.numeric.learned import by_quadrature, clinic

CASES = [
    {},
    {"ill": "bad"},
    {"level": 5.5},
    {"age": 33.0, "ill": "no"},
    {"age": 70.0, "ward": "c", "level": 2.9},
    {"dose": 22.0, "level": 4.4},
    {"ward": "b", "level": 1.5, "ill": "bad"},
]
SLACK = 0.004  # for the oracle's grid, and for its splines being smooth


@pytest.fixture(scope="module")
def engine():
    return db.Engine(clinic())


def assert_agrees(posterior, truth, log_evidence, most=0.08):
    for v, (values, masses) in truth.items():
        if len(values) == 1:
            continue
        if v not in posterior.net.intervals:
            errors = np.array(list(posterior.error(v).values()))
            assert (np.abs(posterior.array(v) - masses) <= errors + SLACK).all()
            assert errors.max() < most
            continue
        mean = values @ masses
        std = np.sqrt(masses @ (values - mean) ** 2)
        found = posterior.summary(v).loc[["mean", "std"]]
        assert (np.abs(found["value"] - [mean, std]) <= found["error"] + 2 * SLACK * std).all()
        assert found["error"].max() < 2 * most * std
    low, high = posterior.log_evidence_bounds
    assert low - 2 * SLACK <= log_evidence <= high + 2 * SLACK


@pytest.mark.parametrize("case", CASES)
def test_a_posterior_is_within_its_error(engine, case):
    posterior = engine.query(case)
    assert posterior.settled
    assert_agrees(posterior, *by_quadrature(case))


@pytest.mark.parametrize("case", CASES[2::2])
def test_annealing_is_within_its_error(engine, case, monkeypatch):
    monkeypatch.setattr(one_case, "ONE_CASE", one_case.ONE_CASE._replace(points=(16,), states=2))
    posterior = engine.query(case)
    assert posterior.settled
    assert_agrees(posterior, *by_quadrature(case), most=0.2)


def test_ranges_intervals_likelihoods_and_interventions(engine):
    likelihood = np.array([0.1, 1, 0.4])
    posterior = engine.query(
        {"level": db.between(5, None), "dose": "[25, 35)", "age": db.between(30, 50)},
        None,
        {"ill": likelihood},
    )
    soft = {
        "level": lambda x: x >= 5,
        "dose": lambda x: (x >= 25) & (x < 35),
        "age": lambda x: (x >= 30) & (x <= 50),
        "ill": likelihood.__getitem__,
    }
    assert_agrees(posterior, *by_quadrature(soft))
    acted = engine.query({"ill": "bad"}, do={"dose": 20.0})
    assert_agrees(acted, *by_quadrature({"ill": "bad", "dose": 20.0}, do=["dose"]))


def test_states_given_numbers_are_exact_and_one_number_nearly_so(engine):
    case = {"age": 50.0, "dose": 31.0, "level": 4.0}
    posterior = engine.query(case)
    assert posterior.exact
    assert posterior.array("ward") == pytest.approx(by_quadrature(case)[0]["ward"][1], abs=SLACK)
    case = {"age": 50.0, "ward": "a", "level": 4.0}
    values, masses = by_quadrature(case)[0]["dose"]
    assert engine.query(case).mean("dose") == pytest.approx(values @ masses, abs=0.02)


def test_a_batch_is_within_its_errors_whichever_rows_it_has(engine):
    frame = pd.DataFrame(CASES, columns=clinic().variables)
    batch = engine.query_batch(frame)
    for row, case in enumerate(CASES):
        truth, log_evidence = by_quadrature(case)
        values, masses = truth["dose"]
        std = np.sqrt(masses @ (values - values @ masses) ** 2)
        assert batch.mean("dose")[row] == pytest.approx(values @ masses, abs=0.1 * std)
        upper = np.interp(0.9, masses.cumsum(), values + 0.25 * (len(values) > 1))
        assert batch.quantile("dose", 0.9)[row] == pytest.approx(upper, abs=0.3 * std)
        if "ward" not in case:
            assert (
                np.abs(batch.array("ward")[row] - truth["ward"][1]) <= batch.error("ward")[row] + SLACK
            ).all()
        low, high = batch.log_evidence_bounds[row]
        assert low - 2 * SLACK <= log_evidence <= high + 2 * SLACK
        alone = engine.query_batch(frame[row : row + 1])
        assert alone.to_frame().to_numpy()[0] == pytest.approx(batch.to_frame().to_numpy()[row], abs=1e-9)


def test_the_same_question_gets_the_same_answer(engine):
    assert engine.query({"level": 5.5}).mean("age") == db.Engine(clinic()).query({"level": 5.5}).mean("age")


def test_draws_follow_the_posterior_and_seldom_repeat(engine):
    rows = engine.sample(6000, {"level": 5.5}, seed=0, numbers=True)
    truth = by_quadrature({"level": 5.5})[0]
    assert rows["dose"].mean() == pytest.approx(np.dot(*truth["dose"]), abs=0.3)
    for v in ("ward", "ill"):
        assert rows[v].value_counts(normalize=True, sort=False).to_numpy() == pytest.approx(
            truth[v][1], abs=0.025
        )
    assert rows["dose"].nunique() > 4500
    assert set(engine.sample(200, seed=0)["dose"]) == set(clinic().states["dose"])


def test_impute_gives_means_and_likeliest_states(engine):
    filled = engine.impute(pd.DataFrame(CASES[2:], columns=clinic().variables))
    for (_, row), case in zip(filled.iterrows(), CASES[2:], strict=True):
        truth = by_quadrature(case)[0]
        assert row["dose"] == pytest.approx(np.dot(*truth["dose"]), abs=0.9)
        if "ill" not in case:
            assert row["ill"] == clinic().states["ill"][truth["ill"][1].argmax()]


def test_surprise_is_of_a_cell_given_the_rest_of_its_row(engine):
    rows = [{"age": 50.0, "ward": "b", "level": level, "ill": "no"} for level in (5.0, 9.0, 11.0)]
    nats = engine.surprise(pd.DataFrame(rows))

    def conditional(row, v):
        return by_quadrature({u: x for u, x in row.items() if u != v})[1] - by_quadrature(row)[1]

    assert nats["ward"][0] == pytest.approx(conditional(rows[0], "ward"), abs=0.15)
    assert nats["ill"][0] == pytest.approx(conditional(rows[0], "ill"), abs=0.15)
    further = conditional(rows[2], "level") - conditional(rows[1], "level")
    assert nats["level"][2] - nats["level"][1] == pytest.approx(further, rel=0.15)


def test_beside_a_formula_the_general_engine_agrees(engine):
    builder = clinic().edit()
    builder.add("cost", formula="3 * level")
    found = db.Engine(builder.build()).query({"age": 33.0, "ill": "no"}, "cost").mean("cost")
    assert found == pytest.approx(
        3 * np.dot(*by_quadrature({"age": 33.0, "ill": "no"})[0]["level"]), rel=0.01
    )


def test_a_wild_number_gets_an_answer(engine):
    posterior = engine.query({"dose": 8709.0, "ward": "a"})
    assert posterior.mean("age") > 75
    assert np.isfinite(engine.surprise(pd.DataFrame({"dose": [8709.0], "level": [1e9]})).to_numpy()).all()


def test_the_kernel_for_curves_gives_what_numpy_gives(engine, monkeypatch):
    frame = engine.sample(200, seed=0, numbers=True)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.3)
    found = []
    for is_compiled in (False, True):
        monkeypatch.setattr(Forwards, "_runs_compiled", lambda *_, answer=is_compiled: answer)
        found.append(engine.surprise(frame))
    np.testing.assert_allclose(*found, rtol=0, atol=1e-10)
