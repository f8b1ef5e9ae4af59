"""BayesNetClassifier with parts taken out, for the table of what each part adds."""

from dataclasses import dataclass
from unittest import mock

from diffbayes.classifiers import KDB, BayesNetClassifier
from diffbayes.classifiers.training.roster import Roster


@dataclass(eq=False, repr=False)
class Altered(BayesNetClassifier):
    """Fits without some sorts of member, which are named as in `Roster`."""

    without: tuple = ()

    def fit(self, X, y):
        roster = Roster.of(self.n_estimators)._replace(**dict.fromkeys(self.without, 0))
        with mock.patch.object(Roster, "of", return_value=roster):
            return super().fit(X, y)


INGREDIENTS = {
    "KDB": KDB,
    "one network (n_estimators=1)": lambda: BayesNetClassifier(1),
    "generative members": lambda: Altered(without=("conditional", "forest", "boosted")),
    "+ boosted trees": lambda: Altered(without=("conditional", "forest")),
    "+ forest": lambda: Altered(without=("conditional",)),
    "+ conditional members (default)": BayesNetClassifier,
}
