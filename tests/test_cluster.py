"""On a real cluster of two worker processes, on this machine's loopback address."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import diffbayes as db
from diffbayes import cluster
from diffbayes.classifiers import TAN
from diffbayes.runtime.partitions import map_in_order, workers_see
from diffbayes.streaming import workers as streaming_workers
from tests.helpers import run_cli

NET = db.examples.asia()


@pytest.fixture(scope="module")
def running():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
        Client(workers) as client,
    ):
        yield client


@pytest.fixture
def client(running):
    running.wait_for_workers(2, timeout=120)
    return running


@pytest.fixture(scope="module")
def cases():
    frame = db.Engine(NET).sample(3000, seed=0).astype(str)
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)


def kill_a_worker(client):
    """One that holds data; without warning, so that its data is lost."""
    holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
    client.restart_workers([holder], timeout=120)


def assert_same_tables(net, expected):
    assert dict(net.states) == dict(expected.states)
    for v in expected.variables:
        np.testing.assert_allclose(net.tables[v], expected.tables[v], atol=1e-10)


def test_a_parquet_folder_is_scored_as_in_process(client, cases, tmp_path):
    dd.from_pandas(cases, npartitions=5).to_parquet(tmp_path)
    engine = db.Engine(NET)
    scores, expected = (
        cluster.score(engine, dd.read_parquet(tmp_path), "lung").compute(),
        engine.query_batch(cases),
    )
    assert scores.index.tolist() == cases.index.tolist()
    np.testing.assert_allclose(scores[["lung=yes", "lung=no"]], expected.array("lung"))
    np.testing.assert_allclose(scores["log_evidence"], expected.log_evidence)


def test_a_classifier_predicts_as_in_process(client, cases):
    features = cases.drop(columns="bronc")
    model = TAN().fit(features, cases["bronc"].fillna("no"))
    parts = dd.from_pandas(features, npartitions=4)
    np.testing.assert_allclose(cluster.predict_proba(model, parts).compute(), model.predict_proba(features))
    assert cluster.predict(model, parts).compute().tolist() == model.predict(features).tolist()


def test_counts_add_up_over_partitions_that_each_lack_a_state(client, cases):
    complete = cases.dropna().sort_values("smoke", ignore_index=True)
    learned = db.fit_tables(NET.parents, dd.from_pandas(complete, npartitions=6))
    assert_same_tables(learned, db.fit_tables(NET.parents, complete))


def test_em_survives_the_loss_of_a_worker(client, cases):
    reports = []

    def progress(done, total):
        reports.append(done)
        if len(reports) == 2:
            kill_a_worker(client)

    learned = db.fit_tables(NET.parents, dd.from_pandas(cases, npartitions=4), progress=progress)
    assert len(reports) > 3
    assert_same_tables(learned, db.fit_tables(NET.parents, cases))


def test_streamed_answers_survive_the_loss_of_a_worker(client, cases):
    def parts():
        for start in range(0, len(cases), 200):
            if start == 1600:
                kill_a_worker(client)
            yield cases[start : start + 200]

    engine = db.Engine(NET)
    frames = [batch.to_frame() for batch in map_in_order(client, engine.query_batch, parts())]
    pd.testing.assert_frame_equal(pd.concat(frames), engine.query_batch(cases).to_frame())


def test_commands_give_the_same_with_a_scheduler(client, cases, tmp_path):
    folder, model, there = (
        tmp_path / "cases",
        tmp_path / "model.json",
        ["--scheduler", client.scheduler.address],
    )
    dd.from_pandas(cases, npartitions=3).to_parquet(folder, write_index=False)
    db.save(TAN().fit(cases.drop(columns="bronc"), cases["bronc"].fillna("no")), model)
    for command in (["score", "asia", folder, "-t", "lung"], ["predict", model, folder]):
        here = run_cli(*command)
        assert len(here.out.splitlines()) == len(cases) + 1
        assert run_cli(*command, *there).out == here.out
    for name, options in {"here.json": [], "there.json": there}.items():
        assert run_cli("learn", "asia", folder, "-o", tmp_path / name, *options).code == 0
    assert_same_tables(db.load(tmp_path / "there.json"), db.load(tmp_path / "here.json"))


@pytest.mark.parametrize("are_shared", [True, False])
def test_workers_read_and_write_the_parts_that_they_can_reach(
    client, cases, tmp_path, monkeypatch, are_shared
):
    monkeypatch.chdir(tmp_path)
    dd.from_pandas(cases.assign(id=cases.index), npartitions=12).to_parquet("cases", write_index=False)
    if not are_shared:
        monkeypatch.setattr(streaming_workers, "workers_see", lambda *_: False)
    command = ["score", "asia", "cases", "-t", "lung", "-o"]
    assert run_cli(*command, "here.parquet").code == 0
    (tmp_path / "scores").mkdir()
    assert run_cli(*command, "scores", "--scheduler", client.scheduler.address).code == 0
    assert len(list((tmp_path / "scores").iterdir())) == (12 if are_shared else 1)
    pd.testing.assert_frame_equal(pd.read_parquet("scores"), pd.read_parquet("here.parquet"))
    assert "not empty" in run_cli(*command, "scores").err


def test_a_part_that_fails_on_a_worker_is_named_and_leaves_nothing(client, cases, tmp_path):
    dd.from_pandas(cases, npartitions=3).to_parquet(tmp_path / "cases", write_index=False)
    damaged = tmp_path / "cases" / "part.2.parquet"
    damaged.write_bytes(b"PAR1" + bytes(200) + damaged.read_bytes()[204:])
    (tmp_path / "out").mkdir()
    result = run_cli(
        "score", "asia", tmp_path / "cases", "-o", tmp_path / "out", "--scheduler", client.scheduler.address
    )
    assert result.code == 1
    assert "part.2.parquet" in result.err
    assert not list((tmp_path / "out").iterdir())


def test_a_file_that_is_not_there_is_not_seen_by_workers(client, tmp_path):
    assert workers_see(client, [tmp_path])
    assert not workers_see(client, [tmp_path, tmp_path / "absent"])


def test_probabilities_of_integer_classes_can_be_written_to_parquet(tmp_path):
    rows = pd.DataFrame({"x": np.arange(40.0)})
    model = TAN().fit(rows, np.arange(40) // 20)
    cluster.predict_proba(model, dd.from_pandas(rows, 2)).to_parquet(tmp_path / "out")
    found = pd.read_parquet(tmp_path / "out")
    assert found.columns.tolist() == ["0", "1"]
    np.testing.assert_array_equal(found, model.predict_proba(rows))


def test_lazy_answers_are_of_the_model_as_it_was():
    rows = pd.DataFrame({"x": np.arange(40.0)})
    model, parts = TAN().fit(rows, rows["x"] >= 20), dd.from_pandas(rows, 2)
    classes, chances = cluster.predict(model, parts), cluster.predict_proba(model, parts)
    model.fit(rows, rows["x"] < 20)
    assert (
        classes.compute().tolist() == (chances.compute()["True"] > 0.5).tolist() == [False] * 20 + [True] * 20
    )
