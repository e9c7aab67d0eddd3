import numpy as np
import pandas as pd
import pytest
from pyriemann.estimation import Covariances
from skfolio.optimization import MeanRisk
from skfolio.prior import EmpiricalPrior
from sklearn.base import clone
from sklearn.covariance import LedoitWolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import shrinkage as sh
from benchmarks.trials import STEPS, accuracy
from shrinkage import skfolio
from shrinkage.sklearn import ShrinkageCovariance, ShrinkageLDA, TrialCovariances
from tests.naive import assert_close


@parametrize_with_checks([ShrinkageCovariance(), ShrinkageCovariance(loss="F1"), ShrinkageLDA()])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_linear_matches_ledoit_wolf_even_after_a_refit(rng):
    X, ours = rng.normal(size=(30, 8)) * np.arange(1, 9), ShrinkageCovariance("linear")
    assert ours.fit(5 * X[:20]).precision_.shape == (8, 8)
    ours, theirs = ours.fit(X), LedoitWolf().fit(X)
    assert_close(ours.get_precision(), theirs.precision_)
    assert_close(ours.mahalanobis(X), theirs.mahalanobis(X))
    assert_close(ours.score(X + 1), theirs.score(X + 1))


def test_in_lda_qda_and_a_grid_search(real_data, rng):
    X, y = real_data("pines")["X"], real_data("pines")["y"]
    train, test = np.split(rng.permutation(len(y)), [400])

    def held_out(model):
        return model.fit(X[train], y[train]).score(X[test], y[test])

    for host, solver in [
        (LinearDiscriminantAnalysis, "lsqr"),
        (QuadraticDiscriminantAnalysis, "eigen"),
    ]:
        ours, theirs = (
            held_out(host(solver=solver, covariance_estimator=e))
            for e in (ShrinkageCovariance(), LedoitWolf())
        )
        assert ours > max(theirs, 0.9)
    assert held_out(ShrinkageLDA()) > 0.9
    search = GridSearchCV(ShrinkageCovariance(), {"method": ["sample", "linear", "loo"]})
    assert search.fit(X[train[:150]]).best_params_ == {"method": "loo"}


def test_trial_covariances_in_pyriemann(real_data):
    trials = real_data("eeg64")["X"].reshape(50, 256, 64).mT[:, :32]
    ours = clone(TrialCovariances(method="linear")).transform(trials)
    assert_close(ours, Covariances("lwf").transform(trials.astype(float)), 1e-8)
    default, independent, theirs = (accuracy(step, 32, 256) for step in STEPS.values())
    assert default > theirs - 0.05 and independent >= theirs > 0.9


def test_in_mean_risk(real_data):
    returns = pd.DataFrame(
        real_data("sp500")["X"][:120, :60], columns=real_data("sp500")["tickers"][:60], dtype=float
    )
    prior = EmpiricalPrior(covariance_estimator=skfolio.ShrinkageCovariance())
    weights = MeanRisk(prior_estimator=prior, min_weights=-1).fit(returns).weights_
    expected = sh.estimate(returns).solve(np.ones(60))
    assert_close(weights, expected / expected.sum(), 1e-3)


def test_trials_must_be_three_dimensional():
    with pytest.raises(ValueError, match="trials, channels, times"):
        TrialCovariances().transform(np.eye(3))
