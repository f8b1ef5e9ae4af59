"""Bayesian network classifiers for tables of numbers, categories and missing values."""

from diffbayes.classifiers.classic import AODE, KDB, SPODE, TAN, AODELd, KDBLd, NaiveBayes, SPODELd, TANLd
from diffbayes.classifiers.ensemble import BayesNetClassifier

__all__ = [
    "AODE",
    "KDB",
    "SPODE",
    "TAN",
    "AODELd",
    "BayesNetClassifier",
    "KDBLd",
    "NaiveBayes",
    "SPODELd",
    "TANLd",
]
