"""BayesNetClassifier with parts taken out, for the table of what each part adds."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

import numpy as np

from diffbayes.classifiers import KDB, BayesNetClassifier, ensemble
from diffbayes.classifiers.training import binned
from diffbayes.classifiers.training.pooling import fit_pool


@dataclass(eq=False, repr=False)
class Altered(BayesNetClassifier):
    """Fits with some of the package's names replaced: `changes` lists (module, name, value)."""

    changes: list = field(default_factory=list)

    def fit(self, X, y):
        with ExitStack() as stack:
            for change in self.changes:
                stack.enter_context(mock.patch.object(*change))
            return super().fit(X, y)


def no_temperature(held_out, prior):
    return np.full(len(held_out.scores), 1 / len(held_out.scores)), 0.0


def one_temperature(held_out, prior):
    exponent, intercepts = fit_pool(held_out._replace(scores=held_out.scores.mean(axis=0)[None]), prior)
    return np.repeat(exponent / len(held_out.scores), len(held_out.scores)), intercepts


UNTEMPERED = (ensemble, "fit_pool", no_temperature)
ONE_KIND = (ensemble, "MEMBER_SPECS", ensemble.MEMBER_SPECS[:1])

INGREDIENTS = {
    "KDB, MDLP cuts, add-one": lambda: KDB(smoothing=1),
    "+ back-off": KDB,
    "+ two resolutions, k-tree": lambda: Altered(
        1, changes=[UNTEMPERED, (binned, "BANDWIDTHS", np.empty(0))]
    ),
    "+ kernel smoothing": lambda: Altered(1, changes=[UNTEMPERED]),
    "+ temperature (n_estimators=1)": lambda: BayesNetClassifier(1),
    "+ nine randomised members": lambda: Altered(changes=[ONE_KIND]),
    "+ latent classes in six of them": lambda: Altered(changes=[(ensemble, "fit_pool", one_temperature)]),
    "+ a weight for each kind (default)": BayesNetClassifier,
}
