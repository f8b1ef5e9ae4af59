"""Whether each class gets its due, and whether weights do harm.

    DIFFBAYES_DATA=... python -m benchmarks.calibration

Prints Markdown.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.peers import data_folder, markdown_header, markdown_row
from diffbayes.classifiers import BayesNetClassifier

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def load_mixed(name):
    frame = pd.read_parquet(data_folder() / "mixed" / f"{name}.parquet")
    return frame.drop(columns="target"), np.unique(frame["target"], return_inverse=True)[1]


def class_sums():
    print(markdown_header("set", "rows of the worst class with 100 or more", "its probabilities add up to"))
    for name in pd.read_csv(data_folder() / "mixed" / "index.csv")["name"]:
        X, y = load_mixed(name)
        sums = cross_val_predict(BayesNetClassifier(), X, y, cv=FOLDS, method="predict_proba").sum(0)
        counts = np.bincount(y)
        if counts.max() >= 100:
            worst = np.where(counts >= 100, np.abs(sums / counts - 1), -1).argmax()
            print(markdown_row(name, str(counts[worst]), f"{sums[worst] / counts[worst]:.1%}"), flush=True)


def balanced_weights():
    X, y = load_mixed("wa-churn")
    y = (y == np.bincount(y).argmin()).astype(int)
    churned = np.random.default_rng(0).permutation(np.flatnonzero(y))[: round(sum(y == 0) * 0.04 / 0.96)]
    rows = np.sort(np.concatenate([np.flatnonzero(y == 0), churned]))
    X = X.iloc[rows]
    y = y[rows]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    models = {
        "BayesNetClassifier": (BayesNetClassifier(), {"sample_weight": compute_sample_weight("balanced", y)}),
        "logistic regression": (
            make_pipeline(encoder, LogisticRegression(class_weight="balanced", max_iter=1000)),
            {},
        ),
    }
    print("\n" + markdown_header("wa-churn cut to 4%, balanced weights", "recall", "specificity", "AUC"))
    for title, (model, params) in models.items():
        chances = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba", params=params)[:, 1]
        print(
            markdown_row(
                title, *recall_score(y, chances > 0.5, average=None)[::-1], roc_auc_score(y, chances)
            )
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    class_sums()
    balanced_weights()
