"""The average outcome in each arm, and its difference from the first, by the back door or the front door."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from diffbayes.causal.basis import Basis, Block, number_block
from diffbayes.causal.correction import Corrected, Estimates, corrected, pooled, with_errors
from diffbayes.causal.gaps import Witness, fillings
from diffbayes.causal.misfit import missed_share
from diffbayes.causal.regression import Regression, first_families
from diffbayes.causal.study import Arms, Study
from diffbayes.labels import Label

_RARE = 0.1  # times an arm's share of all rows: a chance below this leaves a case with few like it there
_BEYOND = 0.025  # the share of a numeric cause's residuals at each end


class Estimated(NamedTuple):
    estimates: Estimates  # the arms' averages, and then each later arm's less the first's
    unmatched: float  # the share of the cases that have few like them in the first or the last arm
    exposure: float  # what scales the bias of a hidden cause (Chernozhukov and others, 2022)
    misfit: float  # the share of the outcome's residual variance that is a pattern


class _Stage(NamedTuple):
    values: np.ndarray
    influences: np.ndarray
    part: Corrected
    unmatched: float
    noise: float
    misfit: float = 0.0


class _OutcomeFit(NamedTuple):
    basis: Basis
    fit: Regression
    scale: float  # with the centre, what turns the fit's target back into the outcome
    centre: float
    unmatched: float


@dataclass(frozen=True)
class Estimator:
    study: Study
    cause: Label
    outcome: np.ndarray
    is_binary: bool
    arms: Arms

    def estimated(self, adjusted: Sequence[Label], mediators: Sequence[Label]) -> Estimated:
        study = self.study
        study.refuse_large([self.cause, *adjusted, *mediators])
        study.refuse_unknown([*adjusted, *mediators], self.cause, self.arms, ~np.isnan(self.outcome))
        cause = study.block(self.cause)
        others = [study.block(name) for name in (*adjusted, *mediators)]
        each = [
            self._front_door(cause, filled[: len(adjusted)], filled[len(adjusted) :])
            if mediators
            else self._back_door(cause, filled)
            for filled in fillings(cause, others, self._witnesses(cause), study.weights, study.units)
        ]
        estimates, *diagnostics = zip(*each, strict=True)
        return Estimated(pooled(estimates), *np.mean(diagnostics, axis=1).tolist())

    def _witnesses(self, cause: Block) -> list[Witness]:
        known = cause.known & ~np.isnan(self.outcome)
        target = self._scaled_target(self.outcome, known, self.is_binary)[0]
        found = [Witness(target, known, self.is_binary, True, known)]
        if self.cause in self.study.numeric:
            return [*found, Witness(cause.columns[0], cause.known, False, False, cause.known)]
        cells = self.study.cells[self.cause]
        if len(cause.columns) == 1:
            return [*found, Witness(1.0 * (cause.columns[0] > 0), cause.known, True, False, cause.known)]
        members = (cells == setting for setting in self.arms.settings)
        return [*found, *(Witness(1.0 * own, cause.known, True, False, own) for own in members)]

    def _scaled_target(
        self, target: np.ndarray, known: np.ndarray, is_binary: bool
    ) -> tuple[np.ndarray, float, float]:
        """As a regression takes it, with its scale and its centre."""
        if is_binary:
            return np.where(known, target, 0), 1.0, 0.0
        weights = self.study.weights[known]
        centre = np.average(target[known], weights=weights)
        scale = np.sqrt(np.average((target[known] - centre) ** 2, weights=weights)) or 1.0
        return np.where(known, (target - centre) / scale, 0), scale, centre

    def _back_door(self, cause: Block, others: list[Block]) -> Estimated:
        stage = self._standardized(cause, others, self.outcome, self.is_binary)
        weights = self.study.weights
        exposure = stage.noise * weights.sum() * np.sum(stage.part.weights[-1] ** 2 / weights)
        estimates = with_errors(stage.values, stage.influences, [stage.part], self.study.units)
        return Estimated(estimates, stage.unmatched, np.sqrt(exposure), stage.misfit)

    def _front_door(self, cause: Block, others: list[Block], mediators: list[Block]) -> Estimated:
        """The back door's estimate for what the mediators alone do to the outcome, which is fitted first."""
        weights = self.study.weights
        basis, fit, scale, centre = self._outcome_fit(cause, [*others, *mediators], self.outcome, False)[:4]
        covariates = Basis.of(others, len(weights))
        fits = (self._fit(covariates, line, cause.known, False) for line in cause.columns)
        usual = np.array([own.mean(own.design) for own in fits])
        # No term has two columns of the cause, so their expectations give the prediction's.
        design = basis.with_first(usual).design(fit.terms.factors)
        passed_on = fit.mean(design)
        stage = self._standardized(cause, others, centre + scale * passed_on, False)
        part = _scaled(corrected(fit, stage.part.weights @ design.T), scale)
        influences = stage.influences
        for unit, residuals in zip(np.eye(len(usual)), (cause.columns - usual) * cause.known, strict=True):
            raised = fit.mean(basis.with_first(usual + unit[:, None]).design(fit.terms.factors))
            slopes = scale * stage.part.weights @ (raised - passed_on)
            influences = influences + np.outer(slopes, residuals * weights / (weights @ cause.known))
        estimates = with_errors(stage.values + part.shifts, influences, [stage.part, part], self.study.units)
        return Estimated(estimates, stage.unmatched, np.nan, stage.misfit)

    def _standardized(self, cause: Block, others: list[Block], target: np.ndarray, is_binary: bool) -> _Stage:
        """Predict `target` for every row in every arm, average, and correct."""
        basis, fit, scale, centre, unmatched = self._outcome_fit(cause, others, target, is_binary)
        shares = self.study.weights * (cause.known if self.arms.step else 1)
        shares = shares / shares.sum()
        means = []
        gradients = []
        for setting in self.arms.settings:
            design = basis.with_first(cause.at(setting)).design(fit.terms.factors)
            mean = fit.mean(design)
            means.append(centre + scale * mean)
            gradients.append(design @ (shares * fit.slope(mean)))
        predictions = _with_differences(np.array(means))
        part = _scaled(corrected(fit, _with_differences(np.array(gradients))), scale)
        averages = predictions @ shares
        noise = scale**2 * fit.left_over
        influences = (predictions - averages[:, None]) * shares
        stage = _Stage(averages + part.shifts, influences, part, unmatched, noise)
        if others and (missed := missed_share(fit, [cause, *others])):
            return _with_misfit(stage, self._standardized(cause, [], target, is_binary), missed)
        return stage

    def _outcome_fit(
        self, cause: Block, others: list[Block], target: np.ndarray, is_binary: bool
    ) -> _OutcomeFit:
        """With curves of the propensity scores among its terms.

        So a good fit of the cause makes up for a poor one of the outcome (Little and An, 2004).
        """
        scores, unmatched = self._scores(cause, others) if others else ([], 0.0)
        basis = Basis.of([cause, *others, *scores], len(target))
        known = cause.known & ~np.isnan(target)
        weights = self.study.weights * known
        target, scale, centre = self._scaled_target(target, known, is_binary)
        families = first_families(basis, has_cause=True, scores=len(scores))
        fit = Regression.fitted(basis, families, target, weights, is_binary, self.study.units)
        return _OutcomeFit(basis, fit, scale, centre, unmatched)

    def _scores(self, cause: Block, others: list[Block]) -> tuple[list[Block], float]:
        """What the `others` predict of the cause, and the share of the cases that are unmatched."""
        weights = self.study.weights
        settings = self.arms.settings
        basis = Basis.of(others, len(weights))
        if self.cause in self.study.numeric:
            fit = self._fit(basis, cause.columns[0], cause.known, False)
            scores = [fit.mean(fit.design)]
            residuals = cause.columns[0] - scores[0]
            low, high = np.quantile(
                residuals, [_BEYOND, 1 - _BEYOND], weights=fit.weights, method="inverted_cdf"
            )
            slack = np.sqrt(fit.noise) / 2  # so that a cause with sharp bounds may be set to them
            ends = [cause.at(settings[at])[0] - scores[0] for at in (0, -1)]
            is_unmatched = (
                np.any([(end < low - slack) | (end > high + slack) for end in ends], axis=0) & cause.known
            )
        else:
            members = [self.study.cells[self.cause] == setting for setting in settings]
            has_two_states = len(cause.columns) == 1
            fits = [self._fit(basis, own, cause.known, True) for own in members[has_two_states:]]
            scores = [fit.coefficients @ fit.design for fit in fits]
            chances = expit([-scores[0] if has_two_states else scores[0], scores[-1]])
            usual = np.average(chances, axis=1, weights=weights, keepdims=True)
            is_unmatched = (chances < _RARE * usual).any(axis=0)
        blocks = [number_block(score, weights) for score in scores]
        return [block for block in blocks if len(block.bends)], np.average(is_unmatched, weights=weights)

    def _fit(self, basis: Basis, target: np.ndarray, known: np.ndarray, is_logistic: bool) -> Regression:
        """Of a column of the cause."""
        families = first_families(basis, has_cause=False)
        weights = self.study.weights * known
        return Regression.fitted(
            basis, families, target.astype(float), weights, is_logistic, self.study.units
        )


def _with_misfit(stage: _Stage, plain: _Stage, missed: float) -> _Stage:
    """A pattern that was `missed` may confound as much, for its size, as what was fitted did.

    That is proportional selection (Altonji, Elder and Taber, 2005). The `plain` stage adjusts for nothing.
    """
    unfitted = missed * stage.noise
    ratio = unfitted / max(plain.noise - stage.noise, unfitted)
    doubts = stage.part.doubts + (ratio * (stage.values - plain.values)) ** 2
    return stage._replace(part=stage.part._replace(doubts=doubts), misfit=missed)


def _with_differences(lines: np.ndarray) -> np.ndarray:
    return np.vstack([lines, lines[1:] - lines[0]])


def _scaled(part: Corrected, scale: float) -> Corrected:
    return Corrected(scale * part.shifts, part.weights, scale * part.influences, scale**2 * part.doubts)
