"""Cross-validated accuracy, log loss, time and size of the classifiers, beside tree ensembles.

    DIFFBAYES_DATA=... python -m benchmarks.accuracy [peers] [local] [options] [ingredients]

Every model gets the same folds and one thread, and cuts its columns inside each fold. Times are CPU seconds.
Prints Markdown. CatBoost takes most of the time; `--reuse` spares it when only our side has changed.
"""

import argparse
import pickle
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import diffbayes as db
from benchmarks.ingredients import INGREDIENTS
from benchmarks.peers import data_folder
from diffbayes.classifiers import AODE, KDB, TAN, AODELd, BayesNetClassifier, KDBLd, TANLd
from diffbayes.datafiles import read_table

BLANKED_SHARE = 0.3
MIN_PROBABILITY = np.finfo(float).eps  # where scikit-learn's log loss clips
OURS = "BayesNetClassifier"
FOREST = "random forest"
PAIRS = {TAN: TANLd, KDB: KDBLd, AODE: AODELd}
SET_ASIDE = 7  # of the mixed sets, drawn before the members were designed and not used in that


class LightGBM:
    categorical_features = ()

    def fit(self, X, y):
        self.model = LGBMClassifier(random_state=0, n_jobs=1, verbose=-1)
        self.model.fit(X, y, categorical_feature=np.flatnonzero(self.categorical_features).tolist())
        self.classes_, self.predict_proba = self.model.classes_, self.model.predict_proba
        return self


class CatBoost:
    """Categories are one-hot, and a missing one is a category."""

    categorical_features = ()

    def fit(self, X, y):
        self.model = CatBoostClassifier(
            500,
            learning_rate=0.06,
            border_count=64,
            one_hot_max_size=255,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        )
        self.model.fit(self._frame(X), y, cat_features=np.flatnonzero(self.categorical_features).tolist())
        self.classes_ = self.model.classes_
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self._frame(X), thread_count=1)

    def _frame(self, X):
        frame = pd.DataFrame(X)
        for at in np.flatnonzero(self.categorical_features):
            frame[at] = np.nan_to_num(X[:, at], nan=-1).astype(int)
        return frame


PEERS = {FOREST: partial(RandomForestClassifier, random_state=0), "LightGBM": LightGBM, "CatBoost": CatBoost}
STUDIES = {
    "peers": {OURS: BayesNetClassifier, "n_estimators=1": partial(BayesNetClassifier, 1), **PEERS},
    "local": {model.__name__: model for pair in PAIRS.items() for model in pair},
    "options": {
        f"{model.__name__}({', '.join(f'{name}={value}' for name, value in options.items())})": partial(
            model, **options
        )
        for model in (TANLd, KDBLd)
        for options in (
            {},
            {"iterative": True},
            {"guard": False},
            {"guard": False, "smoothing": 1},
            {"smoothing": 1},
        )
    },
    "ingredients": INGREDIENTS,
}


@cache
def read_index():
    tables, mixed = (
        pd.read_csv(data_folder() / folder / "index.csv", index_col="name") for folder in ("tables", "mixed")
    )
    mixed = mixed[["rows"]].assign(suite="mixed", target="target")
    return pd.concat([mixed, tables]).fillna({"also_nominal": ""})


def set_aside():
    index = read_index()
    names = sorted(index.index[index.suite == "mixed"])
    return sorted(np.random.default_rng(14).choice(names, SET_ASIDE, replace=False).tolist())


def load(name):
    """The features, with categories as positions for the peers' sake; the classes; the nominal flags."""
    entry = read_index().loc[name]
    if entry.suite == "mixed":
        frame = pd.read_parquet(data_folder() / "mixed" / f"{name}.parquet")
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    else:
        nominal = [entry.target, *filter(None, entry.also_nominal.split("|"))]
        frame = read_table(data_folder() / "tables" / f"{name}.arff.gz", categorical=nominal)
    if entry.suite == "main":
        frame = frame.dropna()
    y = np.unique(frame.pop(entry.target).astype(str), return_inverse=True)[1]
    is_nominal = (frame.dtypes == "category").to_numpy()
    for column in frame.columns[is_nominal]:
        frame[column] = frame[column].cat.codes.where(frame[column].notna())
    return np.ascontiguousarray(frame.to_numpy(float)), y, is_nominal


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def saved_bytes(model):
    with tempfile.TemporaryDirectory() as folder:
        db.save(model, path := Path(folder) / "model.json")
        return path.stat().st_size


def measure(model, train, test, blanked, with_sizes):
    X, y = test
    fit = timed(model.fit, *train)[1]
    probabilities, predict = timed(model.predict_proba, X)
    of_truth = (probabilities * (model.classes_ == y[:, None])).sum(axis=1)
    result = {
        "accuracy": np.mean(model.classes_[probabilities.argmax(axis=1)] == y),
        "log loss": -np.log(of_truth.clip(MIN_PROBABILITY)).mean(),
        "fit s": fit,
        "predict s": predict,
    }
    if blanked is not None:
        probabilities, result["blanked s"] = timed(model.predict_proba, blanked)
        result["blanked accuracy"] = np.mean(model.classes_[probabilities.argmax(axis=1)] == y)
    if with_sizes:
        result["pickled MB"] = len(pickle.dumps(model)) / 1e6
        result["saved MB"] = saved_bytes(model) / 1e6 if isinstance(model, BayesNetClassifier) else np.nan
    return result


def run(study, names, shuffles, models):
    """One row for each data set, fold and model."""
    X, y, _ = load("iris")
    for make in models.values():
        make().fit(X, y).predict_proba(X)  # loads or compiles the kernels
    for name in names:
        print(name, file=sys.stderr, flush=True)
        X, y, is_nominal = load(name)
        folds = 3 if read_index().suite[name] == "mixed" else 5
        for shuffle in range(shuffles):
            blanked = np.where(np.random.default_rng(shuffle).random(X.shape) < BLANKED_SHARE, np.nan, X)
            for fold, (train, test) in enumerate(
                StratifiedKFold(folds, shuffle=True, random_state=shuffle).split(X, y)
            ):
                for label, make in models.items():
                    model = make()
                    if label != FOREST and is_nominal.any():
                        model.categorical_features = is_nominal
                    extras = (blanked[test], shuffle == fold == 0) if study == "peers" else (None, False)
                    result = measure(model, (X[train], y[train]), (X[test], y[test]), *extras)
                    yield {"set": name, "model": label, "shuffle": shuffle, "fold": fold} | result


def show(title, table):
    def text(column, value):
        digits = 1 if "MB" in column or "times" in column else 2 if column.endswith(" s") else 4
        return "" if pd.isna(value) else f"{value:.{digits}f}"

    print(f"\n### {title}\n\n| | {' | '.join(table.columns)} |\n|---|{'--:|' * table.shape[1]}")
    for label, row in table.iterrows():
        print(f"| {label} | {' | '.join(text(*cell) for cell in row.items())} |")


def report(study, results):
    index = read_index()
    means = results.drop(columns=["shuffle", "fold"]).groupby(["set", "model"], sort=False).mean()
    suites = index.suite[means.index.get_level_values("set")].to_numpy()
    for suite, part in means.groupby(suites):
        how = {column: "sum" if column.endswith(" s") else "mean" for column in part if "MB" not in column}
        show(
            f"Suite {suite}: means, and seconds for one fold of every set",
            part.groupby("model", sort=False).agg(how),
        )
    accuracy, losses = (means[column].unstack(sort=False) for column in ("accuracy", "log loss"))
    baselines = pd.read_csv(data_folder() / "tables" / "baselines.csv", index_col="dataset")
    if study == "peers":
        is_aside = means.index.get_level_values("set").isin(set_aside())
        for title, part in (
            ("set aside", means[is_aside]),
            ("used in the design", means[~is_aside & (suites == "mixed")]),
        ):
            if len(part):
                show(
                    f"The mixed sets that were {title}", part.iloc[:, :6].groupby("model", sort=False).mean()
                )
        lead = (accuracy[OURS] - accuracy[FOREST]).rename("ours less forest")
        show("By data set", accuracy.join(lead).join(losses[[OURS, "CatBoost"]].add_prefix("log loss: ")))
        ours = means.xs(OURS, level="model")
        forest = means.xs(FOREST, level="model")
        costs = ours[["pickled MB", "saved MB"]].assign(
            **{
                "forest MB": forest["pickled MB"],
                "blanked, times complete": ours["blanked s"] / ours["predict s"],
            }
        )
        show("Sizes and gaps, largest sets first", costs.loc[index.rows[costs.index].nlargest(10).index])
    elif study == "local":
        published = baselines.filter(regex="published_.*Ld").rename(
            columns=lambda name: name.replace("_", " ")
        )
        show("By data set", accuracy.join(published))
        large = accuracy[index.rows[accuracy.index] >= 2000]
        changes = {
            local.__name__: {
                "mean": (accuracy[local.__name__] - accuracy[base.__name__]).mean(),
                "worst on 2,000 rows or more": (large[local.__name__] - large[base.__name__]).min(),
            }
            for base, local in PAIRS.items()
        }
        show("Accuracy less the base classifier's", pd.DataFrame(changes).T)
    elif study == "options" and "letter" in accuracy.index:
        show("On letter", accuracy.loc[["letter"]].T)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "studies", nargs="*", metavar="STUDY", help=f"{', '.join(STUDIES)} (default: the first two)"
    )
    parser.add_argument("--shuffles", type=int, default=1, help="of the folds (default: 1)")
    parser.add_argument("--sets", nargs="+", help="default: every suite for peers, else the main one")
    parser.add_argument("--csv", type=Path, metavar="FOLDER", help="also write every fold's figures there")
    parser.add_argument(
        "--reuse", type=Path, metavar="CSV", help="take the peers' figures from this earlier run"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(STUDIES):
        parser.error(f"no such study: {', '.join(unknown)}")
    warnings.filterwarnings("ignore", "The least populated class")
    index = read_index()
    for study in arguments.studies or ["peers", "local"]:
        names = arguments.sets or index.index[(index.suite == "main") | (study == "peers")]
        reused = arguments.reuse and study == "peers"
        models = {label: make for label, make in STUDIES[study].items() if not (reused and label in PEERS)}
        with threadpool_limits(1):
            results = pd.DataFrame(run(study, names, arguments.shuffles, models))
        if reused:
            earlier = pd.read_csv(arguments.reuse)
            folds = results[["set", "shuffle", "fold"]].drop_duplicates()
            results = pd.concat([results, earlier[earlier.model.isin(PEERS)].merge(folds)])
        if arguments.csv:
            results.to_csv(arguments.csv / f"{study}.csv", index=False)
        print(f"\n## {study}")
        report(study, results)


if __name__ == "__main__":
    main()
