import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from tests.helpers import enumerate_joint, random_noisy_network


def test_a_noisy_or_with_more_causes_than_a_table_could_have_is_recovered():
    rng = np.random.default_rng(0)
    strengths, present = rng.uniform(0.1, 0.9, 70), rng.random((20_000, 70)) < 0.02
    effect = rng.random(len(present)) > 0.95 * np.prod(1 - present * strengths, axis=1)
    frame = pd.DataFrame(present.astype(int)).assign(y=effect.astype(int))
    tables = dict.fromkeys(range(70), (0.5, 0.5)) | {
        "y": db.noisy_or(dict.fromkeys(range(70), 0.5), leak=0.5)
    }
    blank = db.BayesNet(dict.fromkeys(range(70), ()) | {"y": range(70)}, tables)
    node = db.fit_tables(blank, frame).noisy["y"]
    assert_allclose([cause.table[1, 1] for cause in node.causes.values()], strengths, atol=0.15)
    assert_allclose(node.leak[1], 0.05, atol=0.015)
    with pytest.raises(ValueError, match="'y' has no plain table, so its prior must be a number"):
        db.fit_tables(blank, frame, prior={"y": [1, 1]})


@pytest.mark.filterwarnings("ignore:most of the table")
@pytest.mark.parametrize("seed", [0, 4, 6, 8])
def test_em_climbs_past_the_likelihood_of_the_true_parameters(seed):
    net = random_noisy_network(seed, 4)
    frame = db.Engine(net).sample(300, seed=seed).astype(object)
    frame = frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.1 * (seed % 2))
    fitted, history = db.fit_tables(net, frame, prior=0, tolerance=1e-6, return_history=True)

    def log_likelihood(net):
        return sum(np.log(enumerate_joint(net, row.dropna().to_dict()).sum()) for _, row in frame.iterrows())

    assert fitted.noisy.keys() == net.noisy.keys()
    assert (np.diff(history["objective"]) > -1e-9).all()
    assert_allclose(history["log_likelihood"].iloc[-1], log_likelihood(fitted))
    assert log_likelihood(fitted) > log_likelihood(net)
