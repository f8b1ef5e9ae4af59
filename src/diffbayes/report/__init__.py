"""Reports for readers who do not write code. Each is the text of one HTML page that needs no other file."""

from diffbayes.report.case import case_report
from diffbayes.report.classifier import classifier_report
from diffbayes.report.decision import decision_report
from diffbayes.report.effect import effect_report
from diffbayes.report.network import network_report

__all__ = ["case_report", "classifier_report", "decision_report", "effect_report", "network_report"]
