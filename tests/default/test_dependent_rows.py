import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.datasets import load_digits

import shrinkage as sh
from shrinkage._default import replicates
from tests.cases.processed_inputs import filtered, linear, replicated
from tests.naive import assert_same_covariance, draw, factor_root, kl_loss, ratios, rotated_root

seeds = pytest.mark.parametrize("seed", range(3))


def streamed(X):
    return sh.Accumulator().update(X).estimate()


@seeds
@pytest.mark.parametrize("fit", [sh.estimate, streamed])
def test_plentiful_rows_give_the_sample_covariance_however_sorted(seed, fit):
    rng = np.random.default_rng(seed)
    X = draw(rng, factor_root(rng, 8), 5000)
    assert_same_covariance(fit(X[np.lexsort(X.round().T)]), np.cov(X.T), 0.2)
    for key in (X[:, :1].T, [np.abs(X).sum(1)], [X.sum(1)]):
        found = fit(X[np.lexsort(key)])
        assert_same_covariance(found, np.cov(X.T), 0.08)


@seeds
def test_a_trend_beside_autocorrelated_columns(seed):
    rng = np.random.default_rng(seed)
    X, time = draw(rng, factor_root(rng, 6), 4000, lag_one=0.6), np.arange(4000)[:, None]
    for data in (np.c_[X, time], X + time / 100 * rng.normal(size=6)):
        assert_same_covariance(sh.estimate(data), np.cov(data.T), 0.15)


@seeds
def test_hum_and_drift_do_not_make_plentiful_rows_few(seed):
    rng = np.random.default_rng(seed)
    time, (drift, phase, gain) = np.arange(6000)[:, None], rng.normal(size=(3, 16))
    X = filtered(rng, 500, rotated_root(rng, np.geomspace(1, 100, 16)), (0.01, 0.5))[0]
    X = np.vstack([X @ np.diag(rng.choice([-1, 1], 16)) for _ in range(12)])
    X = signal.lfilter([1, 1], 1, X * np.geomspace(1, 3, 16), axis=0)
    X += time / 10 * drift + 300 * np.sin(0.2 * time + phase) * gain
    assert_same_covariance(sh.estimate(X), np.cov(X.T), 0.6)


@seeds
@pytest.mark.parametrize(
    ("rows", "p", "band"),
    [
        (150, 300, (0.04, 0.32)),
        (64, 8, (0.06, 0.1)),
        (100, 80, (0.01, 0.6)),
        (128, 48, (0.3, 0.5)),
        (128, 48, (0.6, 0.72)),
        (128, 48, (0.8, 0.95)),
    ],
)
def test_filtered_rows_are_no_worse_than_linear(seed, rows, p, band):
    rng = np.random.default_rng(seed)
    X, truth = filtered(rng, rows, factor_root(rng, p), band, margin=100)
    # Sixty-four rows of so narrow a band hold under three independent ones, like a few tones.
    assert kl_loss(sh.estimate(X), truth) < min(kl_loss(linear(X), truth), 0.3 if p > 8 else 4)
    # Moments cannot tell how narrow a band is, so a stream stays nearer the sample.
    assert 0.8 < np.median(streamed(X).variances / X.var(0, ddof=1)) < 1.25
    assert kl_loss(streamed(X), truth) < kl_loss(np.cov(X.T) + 1e-6 * np.diag(X.var(0)), truth)


@seeds
@pytest.mark.parametrize("p", [30, 90, 300])
def test_high_passed_rows_are_no_worse_than_linear(seed, p):
    rng = np.random.default_rng(seed)
    X, truth = filtered(rng, 100, factor_root(rng, p), (0.3, 0.999))
    assert kl_loss(sh.estimate(X), truth) < min(kl_loss(linear(X), truth), 0.15)


def residuals(rng, X, regressors):
    design = rng.normal(size=(len(X), regressors))
    return X - design @ np.linalg.lstsq(design, X)[0]


def centred_in(rng, X, size):
    groups = X.reshape(-1, size, X.shape[1])
    return rng.permutation((groups - groups.mean(1, keepdims=True)).reshape(X.shape))


def mixed(rng, X):
    share, (first, second) = rng.random((140, 1)), rng.integers(len(X), size=(2, 140))
    return np.r_[X, share * X[first] + (1 - share) * X[second]]


PREPARATIONS = {
    "detrended and rounded": lambda rng, X: signal.detrend(X, axis=0).round(2),
    "20 regressors": lambda rng, X: residuals(rng, X, 20),
    "centred in pairs": lambda rng, X: centred_in(rng, X, 2),
    "centred in threes": lambda rng, X: centred_in(rng, X, 3),
    "oversampled by mixing": mixed,
    "resampled": lambda rng, X: signal.resample_poly(X, 4, 1),
    "smoothed and shuffled": lambda rng, X: rng.permutation(signal.savgol_filter(X, 5, 1, axis=0)),
    "bootstrapped": lambda rng, X: X[rng.integers(len(X), size=len(X))],
    "mirrored": lambda rng, X: np.r_[X, -X],
}


@seeds
@pytest.mark.parametrize("preparation", PREPARATIONS)
def test_dependent_rows_keep_their_variances(seed, preparation):
    rng = np.random.default_rng(seed)
    root = factor_root(rng, 300)
    X = PREPARATIONS[preparation](rng, draw(rng, root, 60))
    fit, size = sh.estimate(X), np.median(X.var(0) / (root**2).sum(1))
    assert 0.85 < np.median(fit.variances / X.var(0, ddof=1)) < 1.15
    truth = size * root @ root.T
    share = 0.8 if preparation in ("smoothed and shuffled", "oversampled by mixing") else 0.5
    assert kl_loss(fit, truth) < max(0.12, share * kl_loss(linear(X), truth))


@pytest.mark.parametrize("method", ["loo", "qis", "epanechnikov", "semicircle"])
def test_a_miscounted_matrix_or_a_repeated_row_in_a_stream(method, rng):
    X = draw(rng, factor_root(rng, 400), 60)
    right = sh.shrink(np.cov(X.T), 59, method=method)
    assert_same_covariance(sh.shrink(np.cov(X.T), 60, method=method), right.matrix, 0.1)
    stream = sh.Accumulator().update(X).update(X[7])
    assert kl_loss(stream.estimate(method=method), right.matrix) < 0.01


@pytest.mark.parametrize(("rows", "p"), [(20, 9), (130, 5), (12, 70)])
def test_rows_worth_only_a_few_keep_their_total_variance(rows, p, rng):
    X = rng.normal(size=(200, rows, p)).cumsum(1).cumsum(1).cumsum(1)
    totals = sh.estimate(X, scale=False, outliers="keep").variances.sum(-1)
    np.testing.assert_allclose(totals, X.var(1, ddof=1).sum(-1), rtol=0.1)


@pytest.mark.parametrize("options", [{"outliers": "drop"}, {"weights": np.ones((3, 40))}])
def test_groups_in_a_mixed_batch(options, rng):
    X, groups = rng.normal(size=(3, 40, 9)), np.arange(40) % 5
    X[1] = X[1].cumsum(0).cumsum(0)
    for fit, item in zip(sh.estimate(X, groups=groups, **options), X, strict=True):
        assert_same_covariance(fit, sh.estimate(item, groups=groups).matrix, 1e-6)


def test_slight_autocorrelation_is_ignored(rng):
    assert sh.estimate(draw(rng, np.eye(20), 15_000, lag_one=0.085)).n == 14_999


def test_interleaved_series(rng):
    X = draw(rng, np.eye(20), 4, 50, lag_one=0.9).swapaxes(0, 1).reshape(200, 20)
    assert sh.estimate(X).serial


@pytest.mark.parametrize("lag_one", [0.5, 0.8])
def test_n_is_bartlett_s_effective_number_of_rows(lag_one, rng):
    fit = sh.estimate(draw(rng, np.eye(10), 4000, lag_one=lag_one))
    assert fit.n == pytest.approx(4000 * (1 - lag_one**2) / (1 + lag_one**2), rel=0.05)


@pytest.mark.parametrize("rows", [200, 1000])
def test_a_moving_source_leaves_the_noise_floor(rows, rng):
    bearings = np.exp(1j * np.outer(rng.uniform(-3, 3, 5), np.arange(12))).repeat(rows // 5, 0)
    X = 100 * np.exp(0.7j * np.arange(rows))[:, None] * bearings
    X += draw(rng, np.eye(12), rows, complex_rows=True)
    noise = draw(rng, np.eye(12), 2000, complex_rows=True).var()
    assert np.linalg.eigvalsh(sh.estimate(X).matrix)[:6].mean() == pytest.approx(noise, rel=0.4)


@pytest.mark.parametrize(("p", "least"), [(3, 0.9), (8, 0.78), (100, 0.2)])
def test_the_ceiling_keeps_seasons_and_trends(p, least, rng):
    X = draw(rng, np.eye(p), 20, 40).cumsum(1).cumsum(1)
    for fit, rows in zip(sh.estimate(X), X, strict=True):
        seen = np.corrcoef(rows.T)
        strong = np.abs(seen) > 0.9
        assert (fit.correlation / seen)[strong].mean() > least


def test_few_states_are_not_replicates(rng):
    jammers = 30 * np.exp(1j * np.outer([-2.0, 1.1, 2.4], np.arange(16)))
    X = rng.choice([-1, 1], (40, 16, 3)) @ jammers + rng.normal(size=(40, 16, 32)).view(complex)
    assert not sh.estimate(X, assume_centered=True).repeats.any()


def test_a_smooth_series_is_not_searched(rng, monkeypatch):
    monkeypatch.delattr(replicates, "_search")
    X = np.array([filtered(rng, 120, np.eye(150), (0.05, 0.3), 50)[0] for _ in range(5)])
    assert not sh.estimate(np.r_[X, X.cumsum(1)]).repeats.any()


def test_autocorrelated_rows(rng):
    root = factor_root(rng, 40)
    X = draw(rng, root, 100, lag_one=0.9)
    fit, blind = sh.estimate(X), sh.estimate(X, rows="independent")
    assert fit.serial and not blind.serial and not sh.estimate(rng.permutation(X)).serial
    assert kl_loss(fit, root @ root.T) < 0.2 < kl_loss(blind, root @ root.T)


@pytest.mark.parametrize("size", [8, 1000])
def test_a_spike_does_not_hide_autocorrelation(size, rng):
    X, truth = filtered(rng, 200, factor_root(rng, 60), (0.04, 0.3))
    X[50] = size * draw(rng, np.linalg.cholesky(truth), 1)
    fit = sh.estimate(X, outliers="keep")
    assert fit.serial and kl_loss(fit, truth + np.outer(X[50], X[50]) / 200) < 0.2


@seeds
@pytest.mark.parametrize(("specimens", "scans", "p"), [(30, 3, 100), (30, 15, 60), (14, 3, 20)])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_replicates_count_once(seed, specimens, scans, p, noise):
    rng = np.random.default_rng(seed)
    X, truth = replicated(rng, specimens, scans, factor_root(rng, p), noise)
    fit = sh.estimate(X)
    assert (fit.repeats, fit.n) == (specimens * (scans - 1), specimens - 1)
    assert kl_loss(fit, truth) < (0.25 if specimens > 20 else 0.45)


@seeds
@pytest.mark.parametrize(("specimens", "scans", "p"), [(30, 3, 40), (40, 2, 100), (20, 8, 300)])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_adjoining_replicates_are_not_autocorrelation(seed, specimens, scans, p, noise):
    rng = np.random.default_rng(seed)
    root = factor_root(rng, p)
    X = draw(rng, root, specimens).repeat(scans, axis=0)
    fit = sh.estimate(X + noise * rng.normal(size=X.shape))
    if scans > 2:  # Pairs are as well a series with a stop band, and are estimated as one.
        assert not fit.serial and fit.repeats == len(X) - specimens
    assert kl_loss(fit, root @ root.T + noise**2 * np.eye(p)) < 0.17
    for lag_one in (0.6, 0.7, 0.8, 0.9, 0.99):
        series = sh.estimate(draw(rng, root, len(X), lag_one=lag_one))
        assert series.serial and not series.repeats


@pytest.mark.parametrize("noise", [0, 0.3, 1.5])
@pytest.mark.parametrize("shuffled", [False, True])
def test_named_groups(noise, shuffled, rng):
    root, labels = factor_root(rng, 60), np.arange(24).repeat(rng.integers(1, 9, 24))
    labels = rng.permutation(labels) if shuffled else labels
    X = draw(rng, root, 24)[labels] + noise * rng.normal(size=(len(labels), 60))
    fit = sh.estimate(X, groups=[f"specimen {label}" for label in labels])
    assert fit.repeats == len(X) - 24
    assert kl_loss(fit, root @ root.T + noise**2 * np.eye(60)) < 0.15
    frame, names = pd.DataFrame(X), pd.Series(labels)
    assert_same_covariance(sh.estimate(frame, groups=names[::-1]), fit.matrix)


def test_groups_of_one_change_nothing_and_bad_groups_are_refused(rng):
    X = draw(rng, factor_root(rng, 20), 50)
    assert_same_covariance(sh.estimate(X, groups=range(50)), sh.estimate(X).matrix)
    for options, message in [
        ({"groups": range(49)}, "one label a row"),
        ({"groups": [None, *range(49)]}, "missing labels"),
        ({"groups": [0] * 50}, "only one label"),
        ({"groups": range(50), "method": "qis"}, "groups= applies to method='loo'"),
    ]:
        with pytest.raises(ValueError, match=message):
            sh.estimate(X, **options)


@pytest.mark.parametrize(("rows", "p"), [(20, 3), (90, 7), (60, 20), (40, 200)])
def test_ordinary_rows_are_independent(rows, p, rng):
    X = draw(rng, factor_root(rng, p), 300, rows) / np.sqrt(rng.chisquare(4, (300, rows, 1)))
    fits = sh.estimate(X, outliers="keep")
    assert (fits.repeats > 0).mean() < 0.01 and fits.serial.mean() < 0.03
    assert (fits.n < rows - 1).mean() < 0.07


def test_faintly_alike_rows_are_not_replicates(rng):
    X = 0.9 * rng.normal(size=(30, 5000)).repeat(2, axis=0) + rng.normal(size=(60, 5000))
    assert sh.estimate(rng.permutation(X)).n == 59


@pytest.mark.parametrize(("specimens", "p"), [(1000, 20), (6700, 202)])
def test_the_search_for_replicates_skips_plentiful_rows(specimens, p, rng, monkeypatch):
    monkeypatch.delattr(replicates, "_search")
    X = rng.normal(size=(specimens, p)).repeat(3, axis=0)
    assert_same_covariance(sh.estimate(rng.permutation(X)), np.cov(X.T), 0.4)


def test_tall_data_are_searched_in_some_of_their_columns(rng, monkeypatch):
    inverted = []
    inverse = replicates.ridge_inverse
    monkeypatch.setattr(
        replicates, "ridge_inverse", lambda S, ridge: inverted.append(S) or inverse(S, ridge)
    )
    X = rng.normal(size=(200, 300)).repeat(2, axis=0) + 0.1 * rng.normal(size=(400, 300))
    assert sh.estimate(rng.permutation(X)).repeats == 200
    assert inverted[0].shape == (1, 100, 100)


@pytest.mark.parametrize("method", sh.METHODS)
def test_very_tall_data_give_the_estimate_from_rows(method, rng):
    X = 5 + draw(rng, factor_root(rng, 6), 100_000) * rng.uniform(0.5, 2, (100_000, 1))
    fit, from_rows = sh.estimate(X, method=method), sh.estimate(X[None], method=method)[0]
    assert repr(fit) == repr(from_rows)
    low, high = ratios(fit, from_rows.matrix)
    assert high / low - 1 < (2e-3 if method == "loo" else 1e-10)


def test_large_data_with_few_rows_a_feature_are_left_out_row_by_row(rng):
    X = rng.normal(size=(10_000, 60)) * rng.uniform(0.5, 2, (10_000, 1))
    assert ratios(sh.estimate(X), streamed(X).matrix)[1] > 1.001


@pytest.mark.parametrize("scans", [10, 30])
def test_many_scans_of_few_specimens(scans, rng):
    root = np.c_[np.eye(20), rng.normal(size=(20, 2))]
    X = np.tile(draw(rng, root, 15), (scans, 1)) + 0.1 * rng.normal(size=(15 * scans, 20))
    assert 0.5 < sh.estimate(X).mahalanobis(draw(rng, root, 2000)).mean() / 20 < 2


@pytest.mark.parametrize(("states", "rows", "p"), [(12, 240, 40), (20, 3000, 60), (15, 400, 100)])
@pytest.mark.parametrize("in_turn", [False, True])
def test_seasons_and_classes_that_recur_often_are_not_replicates(states, rows, p, in_turn, rng):
    means = 4 * rng.normal(size=(states, p))
    visits = np.arange(rows) % states if in_turn else rng.integers(states, size=rows)
    fit = sh.estimate(means[visits] + rng.normal(size=(rows, p)))
    assert fit.repeats == 0
    assert kl_loss(fit, np.cov(means[visits].T) + np.eye(p)) < 0.06


@pytest.mark.parametrize(("specimens", "copies"), [(6, 2), (8, 3), (10, 12), (15, 30)])
@pytest.mark.parametrize("noise", [0.02, 0.1])
def test_a_few_specimens_in_replicate(specimens, copies, noise, rng):
    X = np.tile(rng.normal(size=(5, specimens, 200)), (1, copies, 1))
    fits = sh.estimate(X + noise * rng.normal(size=X.shape))
    assert (fits.repeats == specimens * (copies - 1)).all()
    assert np.trace(fits.precision, axis1=1, axis2=2).max() < 1.5 * 200


@pytest.mark.parametrize("specimens", [4, 8, 30])
def test_replicates_make_no_spikes(specimens, rng):
    X = np.tile(rng.normal(size=(specimens, 200)), (3, 1))
    X += 0.1 * rng.normal(size=X.shape)
    fit = sh.estimate(X, groups=np.arange(len(X)) % specimens)
    assert kl_loss(fit, 1.01 * np.eye(200)) < 0.5 / specimens


def test_a_stuck_sensor_is_no_cluster_of_replicates(rng):
    X = draw(rng, factor_root(rng, 30), 600)
    X[rng.random(600) < 0.2] = 20 * rng.normal(size=30)
    fit = sh.estimate(X, outliers="keep")
    assert fit.repeats == 0
    assert_same_covariance(fit, np.cov(X.T), 0.7)


def test_a_state_that_recurs_among_few_rows_is_no_cluster_of_replicates(rng):
    X = draw(rng, factor_root(rng, 100), 8, 120)
    X[:, rng.permutation(120)[:30]] = 2 * rng.normal(size=(8, 1, 100))
    assert not sh.estimate(X, outliers="keep").repeats.any()


def test_the_gap_hides_no_variance(rng):
    root = factor_root(rng, 40)
    draws = [filtered(rng, 160, root, (0.03, 0.1)) for _ in range(6)]
    assert np.mean([kl_loss(sh.estimate(X), truth) for X, truth in draws]) < 0.6


@pytest.mark.parametrize(("p", "most"), [(8, 20), (60, 3)])
def test_a_short_smooth_record(p, most, rng):
    root = factor_root(rng, p)
    draws = [filtered(rng, 400, root, (0.06, 0.24)) for _ in range(6)]
    losses = [kl_loss(sh.estimate(X[200:214]), truth) for X, truth in draws]
    assert np.median(losses) < most


def test_a_short_table_of_trends_keeps_its_correlations(rng):
    X = rng.normal(size=(40, 30, 4)).cumsum(1) + 0.5 * np.arange(30)[:, None]
    moved = [np.abs(sh.estimate(rows).correlation - np.corrcoef(rows.T)).max() for rows in X]
    assert np.mean(moved) < 0.04


def test_a_few_detrended_rows_may_be_rounded(rng):
    root = factor_root(rng, 80)
    X = signal.detrend(draw(rng, root, 9), axis=0)
    assert kl_loss(sh.estimate(X.round(3)), root @ root.T) < 2


def test_faded_rows_span_nothing(rng):
    root = factor_root(rng, 100)
    fits = sh.estimate(draw(rng, root, 4, 400), half_life=3)
    assert max(kl_loss(fit, root @ root.T) for fit in fits) < 0.25


def test_classes_of_like_rows_are_not_replicates():
    assert sh.estimate(load_digits().data, outliers="keep").repeats == 0


def test_drifting_rows_of_many_columns(rng):
    root = rotated_root(rng, np.geomspace(1, 100, 64))
    fits = sh.estimate(draw(rng, root, 10, 64, lag_one=0.97))
    assert np.mean([kl_loss(fit, 0.5 * root @ root.T) for fit in fits]) < 0.65


@pytest.mark.parametrize("band", [(0.008, 0.32), (0.064, 0.24)])
def test_pooled_baselines_whiten_new_ones(band, rng):
    sos = signal.butter(4, band, "band", output="sos")
    X = signal.sosfiltfilt(sos, draw(rng, rotated_root(rng, np.geomspace(1, 300, 64)), 26_000), 0)
    baselines = X.reshape(130, 200, 64)[:, :50]
    fit, new = sh.estimate(baselines[:30], pool=True), baselines[30:]
    white = fit.whiten(new - new.mean(1, keepdims=True) + fit.mean)
    assert 0.9 < white.var(1, ddof=1).mean() < 1.15


def test_few_independent_rows_of_dependent_columns_whiten_within_their_span(rng):
    root = rotated_root(rng, np.geomspace(1, 10, 40), 102)
    X, truth = filtered(rng, 100, root, (0.02, 0.25), 100)
    fit = sh.estimate(X + 1e-3 * draw(rng, root, 100), null_space="empty")
    assert 0.7 < np.trace(fit.precision @ truth) / 40 < 1.5


@seeds
def test_states_visited_at_random_are_not_replicates(seed):
    rng = np.random.default_rng(seed)
    states = 5 * rng.normal(size=(20, 30))
    X = states[rng.integers(20, size=600)] + rng.normal(size=(600, 30))
    assert sh.estimate(X).n == 599
