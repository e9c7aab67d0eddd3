import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta, chi2, norm

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root
from tests.test_stored import pickled_again


def test_uncalibrated_detector_is_the_paper_s(rng):
    root = factor_root(rng, 30)
    X = draw(rng, root, 20)
    Y = draw(rng, root, 6)
    mu = rng.normal(size=30)
    truth = root @ root.T
    detector = sh.fit_detector(X, mu, method="semicircle", calibrate=False)
    solved = np.linalg.solve(sh.estimate(X, method="semicircle").matrix, mu)
    size = mu @ solved
    variance = solved @ truth @ solved
    assert_allclose(detector.statistic(Y), (Y - X.mean(0)) @ solved / size**0.5)
    assert_allclose(detector.false_alarm([1, 3]), norm.sf([1, 3]))
    assert_allclose(detector.miss(2), norm.cdf(2 - size**0.5))
    assert_allclose(detector.threshold(0.01), norm.isf(0.01))
    assert_allclose(
        [detector.xi(truth), detector.nu(truth)], [variance / size, size / variance**0.5]
    )
    rates, detection = detector.roc()
    assert_allclose(detection, norm.sf(norm.isf(rates) - size**0.5))


@pytest.mark.parametrize("gamma", [0.25, 2])
def test_theorem_1_1(gamma, rng):
    def errors(p, draws):
        spreads = np.sqrt(np.repeat([1, 3, 10], [p // 5, 2 * p // 5, 2 * p // 5]))
        X, Y = (
            (rng.standard_exponential((*rows, p)) - 1) * spreads
            for rows in [(draws, round(p / gamma)), (10_000,)]
        )
        mu = 3 * rng.normal(size=p) / p**0.5
        detector = sh.fit_detector(
            X, mu, method="semicircle", assume_centered=True, calibrate=False
        )
        alarms = (detector.statistic(Y) > 1).mean(1)
        misses = (detector.statistic(Y + mu) < 1).mean(1)
        return np.abs([alarms - detector.false_alarm(1), misses - detector.miss(1)]).mean(1)

    assert (errors(300, 3) < np.minimum(errors(20, 20), 0.015)).all()


@pytest.mark.parametrize("complex_rows", [False, True])
def test_uncalibrated_ace_and_anomaly_are_the_textbook_s(complex_rows, rng):
    X, Y = np.split(draw(rng, factor_root(rng, 8), 50, complex_rows=complex_rows), [40])
    mu = rng.normal(size=8)
    half = 1 if complex_rows else 0.5
    ace = sh.fit_detector(X, mu, kind="ace", calibrate=False)
    anomaly = sh.fit_detector(X, calibrate=False)
    precision = np.linalg.inv(ace.covariance.matrix)
    y = Y - X.mean(0)
    d = np.vecdot(y, y @ precision.T).real
    a = np.abs(y @ precision.T @ mu) ** 2 / (mu @ precision @ mu).real / d
    assert_allclose([ace.statistic(Y), anomaly.statistic(Y)], [a, d])
    assert_allclose(ace.false_alarm(a), beta.sf(a, half, 7 * half))
    assert_allclose(anomaly.false_alarm(d), chi2.sf(2 * half * d, 16 * half))


@pytest.mark.parametrize("kind", ["linear", "ace", "anomaly"])
@pytest.mark.parametrize(("complex_rows", "lag_one"), [(False, 0), (True, 0), (False, 0.8)])
def test_thresholds_invert_the_rates(kind, complex_rows, lag_one, rng):
    X = draw(rng, factor_root(rng, 6), 3, 70, complex_rows=complex_rows, lag_one=lag_one)
    mu = None if kind == "anomaly" else np.ones(6)
    phase = "unknown" if complex_rows else "known"
    detector = pickled_again(sh.fit_detector(X, mu, kind=kind, phase=phase))
    rates = np.array([1e-8, 1e-4, 0.03, 0.5, 0.9])[:, None]
    assert_allclose(detector.false_alarm(detector.threshold(rates)), rates + np.zeros(3), 1e-6)
    p_values = detector.false_alarm(detector.statistic(X))
    assert ((p_values < 0.2) == detector.detect(X, 0.2)).all()
    if mu is not None:
        assert (np.diff(detector.roc()[1]) > -1e-3).all()


@pytest.mark.parametrize("kind", ["linear", "ace", "anomaly"])
@pytest.mark.parametrize("p", [6, 45])
def test_held_out_scores_are_those_of_refits(kind, p, rng):
    X = pd.DataFrame(draw(rng, factor_root(rng, p), 60), index=np.arange(60) + 100)
    mu = None if kind == "anomaly" else np.ones(p)
    folds = 10 if (kind, p) == ("ace", 45) else 4
    expected = pd.concat(
        sh.fit_detector(X.drop(fold), mu, kind=kind, calibrate=False).statistic(X.loc[fold])
        for fold in np.split(X.index.to_numpy(), folds)
    ).sort_index()
    detector = sh.fit_detector(X, mu, kind=kind)
    pd.testing.assert_series_equal(detector.held_out, expected, rtol=1e-7)
    assert detector.false_alarm(detector.held_out).index.equals(X.index)


def test_a_row_that_was_dropped_for_a_gap_has_no_score(rng):
    X = rng.normal(size=(40, 5))
    X[[0, 17, 39], 2] = np.nan
    detector = sh.fit_detector(X, missing="drop")
    assert np.flatnonzero(np.isnan(detector.false_alarm(detector.held_out))).tolist() == [0, 17, 39]


def test_an_outlier_is_reported_once_by_its_label(rng):
    X = pd.DataFrame(rng.normal(size=(60, 5)), index=[f"day {i}" for i in range(60)])
    X.loc["day 33"] *= 1e4
    with pytest.warns(sh.ShrinkageWarning, match="row 'day 33'") as caught:
        detector = sh.fit_detector(X)
    assert len(caught) == 1 and detector.held_out.idxmax() == "day 33"


@pytest.mark.parametrize("phase", ["known", "unknown"])
def test_complex_data(phase, rng):
    root = factor_root(rng, 20)
    mu = 0.5 * np.exp(0.7j * np.arange(20))
    detector = sh.fit_detector(draw(rng, root, 60, 80, complex_rows=True), mu, phase=phase)
    Y = draw(rng, root, 5000, complex_rows=True)
    t = detector.threshold(0.01)
    turn = np.exp(2j * np.pi * rng.random((5000, 1))) if phase == "unknown" else 1
    assert_allclose(detector.false_alarm(t), 0.01)
    assert 0.006 < detector.detect(Y, 0.01).mean() < 0.016
    assert abs(1 - detector.detect(Y + turn * mu, 0.01).mean() - detector.miss(t).mean()) < 0.03


@pytest.mark.parametrize("kind", ["linear", "ace"])
def test_batches_and_several_signatures_match_a_loop(kind, rng):
    X = rng.normal(size=(3, 40, 50))
    Y = rng.normal(size=(7, 50))
    mu = rng.normal(size=(3, 2, 50))
    X[1] = X[1].cumsum(0)
    detector = sh.fit_detector(X, mu, kind=kind)
    for item, k in np.ndindex(3, 2):
        alone = sh.fit_detector(X[item], mu[item, k], kind=kind)
        assert_close(detector.statistic(Y)[item, :, k], alone.statistic(Y), 1e-7)
        assert_close(detector.roc()[1][item, k], alone.roc()[1], 1e-7)
        assert (detector.detect(Y, 0.3)[item, :, k] == alone.detect(Y, 0.3)).all()
    assert_close(
        sh.fit_detector(X, mu[:, 0], kind=kind).threshold(0.1), detector.threshold(0.1)[:, 0]
    )


@pytest.mark.parametrize("options", [{}, {"method": "sample"}, {"missing": "drop"}])
def test_a_batch_of_many_chunks_matches_its_items(options, rng):
    X = rng.normal(size=(2, 150, 90, 7))
    X[1, 140, :9, 0] = np.nan if "missing" in options else 1
    detector = sh.fit_detector(X, **options)
    for item in [(0, 0), (1, 140)]:
        alone = sh.fit_detector(X[item], **options)
        assert_allclose(detector.held_out[item], alone.held_out, 1e-7)
        assert_allclose(detector.threshold(1e-3)[item], alone.threshold(1e-3), 1e-6)
    assert sh.fit_detector(X[:0], np.ones(7)).threshold(0.1).shape == (0, 150)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, Y: sh.fit_detector(X).detect(Y, 0.5),
        lambda X, Y: sh.fit_gls(X, np.ones((4, 1))).p_value(Y),
        lambda X, Y: sh.fit_lda(X, np.arange(40) % 2).predict_proba(Y),
        lambda X, _: sh.minimum_variance(X).variance,
        lambda X, _: sh.compare(X, methods="loo")["loo"].log_likelihood,
    ],
)
def test_a_stream_of_record_batches_is_read_once(call, rng):
    X = rng.normal(size=(40, 4))
    table = pa.table(dict(zip("abcd", X.T, strict=True)))
    assert_allclose(call(table.to_reader(), table.to_reader()), call(X, X))


def test_wide_data_never_build_the_matrix(rng):
    mu = np.full(300_000, 0.02)
    detector = sh.fit_detector(rng.normal(size=(12, 300_000)), mu)
    assert detector.detect(np.stack([0 * mu, mu]), 0.01).tolist() == [False, True]


def test_bad_input(rng):
    X = rng.normal(size=(30, 5))
    mu = np.ones(5)
    detector = sh.fit_detector(X, mu)
    for call, message in [
        (lambda: sh.fit_detector(X, 0 * mu), "mu is zero"),
        (lambda: sh.fit_detector(X, mu[:4]), "mu must have 5"),
        (lambda: sh.fit_detector(X, mu * np.nan), "mu has a missing"),
        (lambda: sh.fit_detector([X, X], [mu] * 3), "mu must have the shape"),
        (lambda: sh.fit_detector(X[:6], mu), "too few rows to calibrate"),
        (lambda: sh.fit_detector(X, mu, groups=np.arange(30) % 3), "in 5 groups or more"),
        (lambda: sh.fit_detector(rng.normal(size=(23, 20)), method="sample"), "is singular"),
        (lambda: sh.fit_detector(X, kind="ace"), "needs a signature"),
        (lambda: sh.fit_detector(X, mu, kind="anomaly"), "takes no signature"),
        (lambda: sh.fit_detector(X, mu, kind="amf"), "unknown kind"),
        (lambda: sh.fit_detector(X[:, :1], [1], kind="ace"), "two features"),
        (lambda: sh.fit_detector(X).roc(), "has no ROC curve"),
        (lambda: sh.fit_detector(X).statistic(X * np.nan), "Y has a missing"),
        (lambda: sh.fit_detector(X, calibrate=False).held_out, "calibrate=True"),
        (lambda: detector.threshold(1), "between 0 and 1"),
        (lambda: detector.detect(X, 0), "between 0 and 1"),
        (lambda: detector.statistic(X[:, :4]), "Y must have 5"),
        (lambda: detector.detect(X * np.nan, 0.1), "Y has a missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="calibrate must be True or False"):
        sh.fit_detector(X, calibrate="no")


@pytest.mark.parametrize("shape", [(6,), (2, 6)])
def test_the_weights_give_the_statistic(shape, rng):
    X, Y = rng.normal(size=(2, 40, 12)).view(complex)
    detector = sh.fit_detector(X, rng.normal(size=shape))
    outputs = (Y - detector.covariance.mean) @ detector.weights.conj().T
    np.testing.assert_allclose(detector.statistic(Y), outputs.real)


def test_a_detector_says_what_it_is(rng):
    X = rng.normal(size=(40, 6))
    assert "'linear', 1 signature(s), calibrated" in repr(sh.fit_detector(X, np.ones(6)))
    assert "'anomaly', uncalibrated" in repr(sh.fit_detector(X, calibrate=False))


def test_the_plain_anomaly_threshold_is_that_of_chi_squared(rng):
    detector = sh.fit_detector(rng.normal(size=(40, 6)), calibrate=False)
    assert detector.threshold(0.01) == pytest.approx(16.812, abs=1e-3)
