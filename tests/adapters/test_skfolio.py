import numpy as np
import pandas as pd
import pytest
import sklearn
from skfolio.datasets import load_sp500_dataset
from skfolio.exceptions import NonPositiveVarianceError
from skfolio.moments import EmpiricalCovariance, EWCovariance, EWMu
from skfolio.optimization import MeanRisk
from skfolio.prior import EmpiricalPrior
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import shrinkage as sh
from shrinkage.skfolio import ForecastCovariance, ShrinkageCovariance
from tests.naive import assert_close

PAIRS = [(ShrinkageCovariance, lambda X: sh.estimate(X, missing="impute"))]
PAIRS += [(lambda **given: ForecastCovariance(5, **given), lambda X: sh.forecast(X, horizon=5))]
both = pytest.mark.parametrize(("kind", "direct"), PAIRS, ids=["estimate", "forecast"])
PRICES = load_sp500_dataset()  # packaged with skfolio


@pytest.fixture
def returns():
    return PRICES.pct_change().loc["2016"].copy()


def holdings(estimator, returns, **given):
    prior = EmpiricalPrior(EWMu(half_life=3), estimator)
    return MeanRisk(prior_estimator=prior, min_weights=-1).fit(returns, **given).weights_


@both
@pytest.mark.filterwarnings("ignore:More than")
def test_late_listings_in_mean_risk(returns, kind, direct):
    returns.iloc[:150, 2] = returns.iloc[:-8, 5] = np.nan
    expected = direct(returns.drop(columns=returns.columns[5])).solve(np.ones(19))
    assert_close(holdings(kind(), returns), np.insert(expected / expected.sum(), 5, 0), 5e-3)
    fit = kind().fit(returns)
    assert_close(np.delete(np.delete(fit.covariance_, 5, 0), 5, 1) @ expected, np.ones(19))
    assert np.isnan(fit.covariance_[5]).all() and np.isfinite(fit.score(returns))


@both
def test_an_asset_that_left_the_universe_is_not_held(returns, kind, direct):
    active = np.ones(returns.shape, bool)
    active[-10:, 0] = active[:100, 1] = False
    expected = direct(returns.where(active).iloc[:, 1:]).matrix
    with sklearn.config_context(enable_metadata_routing=True):
        prior = EmpiricalPrior(EWMu(), kind()).fit(returns, active_mask=active)
    covariance = prior.return_distribution_.covariance
    assert np.isnan(covariance[0]).all()
    assert_close(covariance[1:, 1:], expected)


@both
def test_chunks_windows_and_backward_dates(returns, kind, direct):
    stream = kind(window_size=100)
    expected = direct(returns[-100:]).matrix
    for chunk in (returns[:30], returns[30:-1], returns[-1:]):
        stream.partial_fit(chunk)
    assert_close(stream.covariance_, expected)
    assert_close(clone(stream).fit(returns[::-1]).covariance_, expected)
    assert_close(stream.fit(returns[:60]).covariance_, direct(returns[:60]).matrix)


@pytest.mark.parametrize("kind", [ShrinkageCovariance, ForecastCovariance])
@pytest.mark.parametrize("value", [0.0, 0.001])
def test_an_asset_with_no_variance_is_refused_by_name(returns, kind, value):
    with pytest.raises(NonPositiveVarianceError, match="'GE'"):
        kind().fit(returns.assign(GE=value))


@pytest.mark.filterwarnings("ignore:The covariance matrix is not positive definite")
@pytest.mark.parametrize("nearest", [True, False])
def test_a_singular_matrix_is_repaired_as_by_the_host(returns, nearest):
    ours = ShrinkageCovariance("sample", nearest=nearest).fit(returns[:10])
    theirs = EmpiricalCovariance(nearest=nearest).fit(returns[:10])
    np.testing.assert_allclose(ours.covariance_, theirs.covariance_, atol=1e-15)
    least = np.linalg.eigvalsh(ours.covariance_)[0]
    assert (least > 1e-18) == nearest


def test_weights_are_routed_and_counted_as_by_the_host(returns):
    weights = pd.Series(np.linspace(0, 1, len(returns)))
    with sklearn.config_context(enable_metadata_routing=True):
        ours = ShrinkageCovariance("sample").set_fit_request(sample_weight=True)
        prior = EmpiricalPrior(EWMu(), ours).fit(returns, sample_weight=weights)
    theirs = EmpiricalCovariance().fit(returns, sample_weight=weights)
    assert_close(prior.covariance_estimator_.covariance_, theirs.covariance_, 1e-8)
    assert_close(prior.covariance_estimator_.location_, theirs.location_)


def test_a_refused_chunk_changes_nothing(returns):
    stream = ShrinkageCovariance().partial_fit(returns[:100])
    with pytest.raises(ValueError, match="infinite"):
        stream.partial_fit(returns[100:] + np.inf)
    with pytest.raises(ValueError, match="active_mask must have the shape"):
        stream.partial_fit(returns[100:], active_mask=np.ones(20))
    with pytest.raises(ValueError, match="with every chunk"):
        stream.partial_fit(returns[100:102], sample_weight=[1, 2])
    assert_close(stream.partial_fit(returns[100:]).covariance_, sh.estimate(returns).matrix)


def test_a_target_is_matched_by_name_and_cut_to_the_assets_held(returns):
    target = sh.estimate(PRICES.pct_change().loc["2015"].iloc[:, ::-1])
    returns.iloc[:-3, 0] = np.nan
    expected = sh.estimate(returns.iloc[:, 1:], target=target.select(returns.columns[1:])).matrix
    for given in (target, target.matrix):
        fit = clone(ShrinkageCovariance(target=given)).fit(returns)
        assert_close(fit.covariance_[1:, 1:], expected, 1e-8)


@both
@pytest.mark.parametrize("least", [1, 20, None])
@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
def test_a_stream_may_start_with_one_row(returns, kind, direct, least):
    returns = returns.iloc[:24, :4].copy()
    returns.iloc[0] = np.nan
    returns.iloc[1:4, 2] = 0.0
    stream = kind(min_observations=least).partial_fit(returns[:1])
    assert np.isnan(stream.covariance_).all()
    for row in range(1, 24):
        stream.partial_fit(returns[row : row + 1])
    assert_close(stream.covariance_, direct(returns).matrix)
    with pytest.raises(ValueError, match="too few rows"):
        kind().fit(returns[1:2])


@pytest.mark.parametrize("back", [10, 29, 30, 100])
@pytest.mark.parametrize("half_life", [30, 30.7])
def test_an_asset_that_is_listed_again_starts_afresh(returns, back, half_life):
    active = np.ones(returns.shape, bool)
    active[-back - 5 : -back, 3] = False
    ours = ShrinkageCovariance(half_life=half_life, min_observations=None)
    ours.partial_fit(returns[:-back], active_mask=active[:-back])
    ours.partial_fit(returns[-back:], active_mask=active[-back:])
    theirs = EWCovariance(half_life=half_life).fit(returns, active_mask=active)
    assert (np.isnan(ours.covariance_) == np.isnan(theirs.covariance_)).all()
    returns.iloc[:-back, 3] = np.nan
    np.testing.assert_allclose(ours.covariance_, clone(ours).fit(returns).covariance_)


def test_routed_groups_are_for_the_splitter(returns):
    options = {"cv": GroupKFold(2), "error_score": "raise"}
    expected = cross_val_score(
        ShrinkageCovariance(), returns, groups=returns.index.month, **options
    )
    with sklearn.config_context(enable_metadata_routing=True):
        routed = {"groups": returns.index.month}
        assert_close(
            cross_val_score(ShrinkageCovariance(), returns, params=routed, **options), expected
        )


@parametrize_with_checks([ForecastCovariance()])
@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
def test_the_forecast_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@both
def test_dated_chunks_must_come_oldest_first(kind, direct):
    returns = PRICES.pct_change()[-200:]
    model = kind().partial_fit(returns[100:150])
    with pytest.raises(ValueError, match="oldest first"):
        model.partial_fit(returns[:100])
    assert_close(model.partial_fit(returns[150:]).covariance_, direct(returns[100:]).matrix)


def test_an_asset_needs_a_month_of_returns(rng):
    returns = rng.normal(size=(100, 4)) / 100
    returns[:-20, 2] = returns[:-19, 3] = np.nan
    variances = ShrinkageCovariance().fit(returns).covariance_.diagonal()
    assert np.isnan(variances).tolist() == [False, False, False, True]


@pytest.mark.filterwarnings("ignore:.*positive definite")
def test_a_nearly_singular_estimate_is_repaired(rng):
    returns = rng.normal(size=(100, 3)) / 100
    returns[:, 2] = returns[:, 1] + 3e-7 * returns[:, 2]
    model = ShrinkageCovariance("sample").fit(returns)
    assert np.linalg.eigvalsh(model.covariance_)[0] > 6e-14 * model.covariance_.max()
