"""True rates, counted on new rows and averaged over fits, beside nominal ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import shrinkage as sh
from shrinkage._held_out.distances import fit_distances
from shrinkage._held_out.folds import split
from tests.naive import assert_close, draw, factor_root

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
KINDS = ("linear", "ace", "anomaly")
ROOT = np.linalg.cholesky(0.9 ** np.abs(np.arange(16) - np.arange(16)[:, None]))
STEERING = np.exp(0.5j * np.arange(16))


def clutter(rng, shape, *size):
    texture = 1 if shape is None else rng.gamma(shape, 1 / shape, (*size, 1))
    return draw(rng, ROOT, *size, complex_rows=True) * np.sqrt(texture)


def fit(kind, X, mu, **options):
    return sh.fit_detector(X, None if kind == "anomaly" else mu, kind=kind, **options)


def ratio(detector, Y, rate):
    return detector.detect(Y, rate).mean() / rate


@pytest.mark.parametrize("shape", [None, 2, 0.5])
def test_rates_hold_in_clutter(shape, rng):
    X = clutter(rng, shape, 200, 64)
    Y = clutter(rng, shape, 200, 1000)
    linear, ace, anomaly = (fit(kind, X, STEERING, phase="unknown") for kind in KINDS)
    assert 0.6 < ratio(linear, Y, 1e-3) < 1.6
    assert 0.72 < ratio(ace, Y, 1e-3) < 1.5
    assert 0.6 < ratio(anomaly, Y, 1e-2) < 1.5
    assert 0.5 < ratio(anomaly, Y, 1e-3) < 2


@pytest.mark.parametrize("kind", ["linear", "ace"])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_the_miss_rate_holds_in_clutter(kind, complex_rows, rng):
    X = clutter(rng, 0.5, 30, 200)
    Y = clutter(rng, 0.5, 3000)
    mu = (0.6 + 0.25 * complex_rows) * STEERING
    X, Y, mu = (X, Y, mu) if complex_rows else (X.real, Y.real, mu.real)
    detector = fit(kind, X, mu, phase="unknown" if complex_rows else "known")
    found = detector.detect(Y + mu, 1e-2).mean()
    assert 0.1 < found < 0.9
    assert detector.roc([1e-2])[1].mean() == pytest.approx(found, abs=0.05)


def test_ace_ignores_the_power_of_new_clutter(rng):
    detector = fit(
        "ace", clutter(rng, 0.5, 64), STEERING, outliers="downweight", assume_centered=True
    )
    Y = clutter(rng, 0.5, 100)
    np.testing.assert_allclose(detector.statistic(1e4j * Y), detector.statistic(Y))


@pytest.mark.parametrize("kind", KINDS)
def test_rates_hold_on_real_pixels(kind, pines, rng):
    pixels = pines.reshape(4, 300, -1)[..., ::2]
    X = np.array([rng.permutation(pixels[i % 4]) for i in range(40)])
    assert 0.4 < ratio(fit(kind, X[:, :100], pixels[3].mean(0)), X[:, 100:], 0.01) < 2


def test_the_uneven_tail_of_real_pixels_is_not_taken_for_anomalies(pines, rng):
    X = np.array([rng.permutation(pines.reshape(4, 300, -1)[i % 4, :, ::2]) for i in range(120)])
    auto, keep = (sh.fit_detector(X[:, :100], outliers=mode) for mode in ("auto", "keep"))
    assert np.mean(auto.threshold(0.01) < 0.99 * keep.threshold(0.01)) < 0.1


def test_far_rates_hold_with_few_rows(rng):
    falling = -np.sort(-rng.chisquare(20, (20_000, 30)))
    fitted = fit_distances(falling, np.full(falling.shape, 1 / 30), np.full(20_000, 30.0))
    assert 1e-3 < chi2.sf(fitted.quantile(np.array(1e-3)), 20).mean() < 2.3e-3


@pytest.mark.parametrize("p", [1, 2, 3])
def test_rates_hold_with_very_few_features(p, rng):
    X = rng.normal(size=(200, 50, p))
    Y = rng.normal(size=(200, 500, p))
    for kind in KINDS if p > 1 else KINDS[::2]:
        assert 0.5 < ratio(fit(kind, X, np.ones(p)), Y, 0.005) < 1.8


@pytest.mark.parametrize(
    ("method", "rows"),
    [("qis", 41), ("semicircle", 51), ("sample", 60), ("spiked", 41), ("linear", 41)],
)
def test_rates_hold_even_where_the_method_or_its_folds_break_down(method, rows, rng):
    root = factor_root(rng, 40)
    detector = sh.fit_detector(draw(rng, root, 60, rows), rng.normal(size=40), method=method)
    assert 0.5 < ratio(detector, draw(rng, root, 3000), 0.01) < 2


PLAIN_OPTIONS = {
    "half_life": {"half_life": 25},
    "downweight": {"outliers": "downweight"},
    "ordered": {"target": "ordered"},
}
CASES = ["serial", "repeated", "groups", "outlier", "dropped outlier", "weights", "pool", "drop"]


def awkward(case, rng, root):
    X = draw(rng, root, 30, 160, lag_one=0.8 * (case == "serial"))
    if case in ("repeated", "groups"):
        jitter = 0.1 if case == "repeated" else 0.5
        X = (np.tile(draw(rng, root, 30, 40), (1, 4, 1)) + jitter * X) / np.hypot(1, jitter)
        return X, {"groups": np.arange(160) % 40} if case == "groups" else {}
    if case == "outlier":
        X[:, [7, 50, 51, 120]] *= 1e3
    elif case == "dropped outlier":
        X[:, [7, 50, 51, 120]] *= 15
        return X, {"outliers": "drop"}
    elif case == "weights":
        X[:, :30] *= 3
        return X, {"weights": np.arange(160) >= 30}
    elif case == "pool":
        return X.reshape(30, 8, 20, -1), {"pool": True}
    elif case == "drop":
        X[::2, 4:9, 0] = np.nan
        return X, {"missing": "drop"}
    elif case == "impute":
        return np.where(rng.random(X.shape) < 0.15, np.nan, X)[:10], {"missing": "impute"}
    elif case == "batch target":
        return X[:, :40], {"target": "batch"}
    elif case == "sorted":
        return np.take_along_axis(X, X[..., :1].argsort(1), 1), {}
    elif case == "target by item":
        return X, {"target": (root @ root.T + np.eye(len(root))) * rng.uniform(1, 9, (30, 1, 1))}
    return X, PLAIN_OPTIONS.get(case, {})


@pytest.mark.parametrize(
    "case", [*CASES, "impute", "batch target", "sorted", "target by item", *PLAIN_OPTIONS]
)
def test_rates_hold_on_awkward_rows(case, rng):
    root = factor_root(rng, 24)
    X, options = awkward(case, rng, root)
    Y = draw(rng, root, 3000)
    for kind in KINDS:
        assert 0.25 < ratio(fit(kind, X, np.ones(24), **options), Y, 0.01) < 2, kind


@pytest.mark.parametrize("method", ["loo", "linear"])
def test_replicate_scans_are_held_out_together(method, rng):
    root = factor_root(rng, 100)
    scans = np.tile(draw(rng, root, 10, 30), (1, 3, 1)) + 0.1 * rng.normal(size=(10, 90, 100))
    assert (
        0.3
        < ratio(fit("linear", scans, np.ones(100), method=method), draw(rng, root, 3000), 0.01)
        < 2.5
    )


def test_groups_and_dates_go_by_label(rng):
    X = pd.DataFrame(rng.normal(size=(60, 5)), index=pd.date_range("2020", periods=60))
    groups = pd.Series(np.arange(60) % 20, X.index)
    mixed = rng.permutation(60)
    for options in [{"groups": groups}, {"half_life": 30}, {"groups": groups, "half_life": 30}]:
        rows = X.iloc[mixed] if "half_life" in options else X
        turned = {**options, "groups": groups[::-1]} if "groups" in options else options
        found = sh.fit_detector(rows, **turned)
        expected = sh.fit_detector(X, **options)
        np.testing.assert_allclose(found.held_out[X.index], expected.held_out, 1e-7)
        assert found.threshold(0.05) == pytest.approx(expected.threshold(0.05))


def test_one_anomaly_leaves_the_thresholds(rng):
    X = rng.normal(size=(20, 100, 20))
    clean = sh.fit_detector(X).threshold(1e-3)
    X[:, 40] *= 20
    detector = sh.fit_detector(X)
    assert np.median(detector.threshold(1e-3) / clean) == pytest.approx(1, abs=0.15)
    assert (detector.false_alarm(detector.held_out)[:, 40] < 1e-6).all()


@pytest.mark.parametrize(
    ("rows", "p", "count", "times", "options"),
    [
        (500, 10, 3, 5, {}),
        (500, 10, 10, 5, {}),
        (400, 8, 8, 30, {}),
        (100, 10, 2, 6, {}),
        (100, 10, 1, 1e4, {"method": "linear"}),
        (200, 40, 4, 3, {}),
        (300, 10, 3, 5, {"outliers": "drop"}),
        (300, 20, 20, 5, {"outliers": "drop"}),
    ],
)
def test_anomalies_in_training_leave_the_power(rows, p, count, times, options, rng):
    X = rng.normal(size=(20, rows, p))
    X[:, rng.choice(rows, count, replace=False)] *= times
    detector = sh.fit_detector(X, **options)
    assert detector.detect(3 * rng.normal(size=(300, p)), 1e-3).mean() > 0.8
    assert ratio(detector, rng.normal(size=(2000, p)), 0.01) < 1.5


def test_only_the_item_that_anomalies_have_bent_is_fitted_without_them(rng):
    X = rng.normal(size=(2, 200, 6))
    X[1, [5, 90, 150]] *= 40
    detector = sh.fit_detector(X)
    for item, rows in enumerate([X[0], np.delete(X[1], [5, 90, 150], 0)]):
        assert_close(detector.covariance.matrix[item], sh.estimate(rows).matrix, 1e-7)
        assert detector.threshold(0.01)[item] == pytest.approx(
            sh.fit_detector(X[item]).threshold(0.01)
        )
    assert (detector.false_alarm(detector.held_out)[1, [5, 90, 150]] < 1e-6).all()


def test_rows_that_the_user_keeps_are_noise(rng):
    X = rng.normal(size=(20, 300, 10))
    X[:, ::50] *= 5
    Y = rng.normal(size=(5000, 10)) * np.where(np.arange(5000) % 50, 1, 5)[:, None]
    assert 0.6 < ratio(sh.fit_detector(X, outliers="keep"), Y, 0.01) < 1.4


@pytest.mark.parametrize(("rows", "p"), [(400, 3), (61, 10), (100, 50)])
def test_sorting_the_rows_moves_no_threshold(rows, p, rng):
    X = rng.normal(size=(20, rows, p)) + 2 * rng.normal(size=(20, rows, 1))
    ordered = np.take_along_axis(X, X[..., :1].argsort(1), 1)
    for kind in KINDS:
        sorted_, mixed = (fit(kind, Y, np.ones(p)).threshold(0.01) for Y in (ordered, X))
        assert np.median(sorted_ / mixed) == pytest.approx(1, abs=0.04), kind


def test_no_training_row_adjoins_an_autocorrelated_fold():
    rows = np.arange(80)
    train, test = split(rows, np.ones(80), rows, 4, np.array(True))
    assert (test.argmax(0) == rows // 20).all()
    assert np.flatnonzero(~train[1]).tolist() == list(range(15, 45))


def test_anomaly_thresholds_rise_with_drift(rng):
    X = draw(rng, factor_root(rng, 20), 60, 300, lag_one=0.8)
    X *= np.exp(0.025 * rng.normal(size=(60, 300, 1)).cumsum(1))
    assert ratio(sh.fit_detector(X[:, :200]), X[:, 200:], 0.01) < 2


@pytest.mark.parametrize("kind", KINDS)
def test_thresholds_rise_on_a_short_recording(kind, rng):
    X = draw(rng, factor_root(rng, 20), 100, 300, lag_one=0.97)
    assert 0.2 < ratio(fit(kind, X[:, :60], np.ones(20)), X[:, 60:], 0.01) < 2.5


@pytest.mark.parametrize("rows", [60, 200])
def test_drift_does_not_blind_the_anomaly_detector(rows, rng):
    X = draw(rng, np.eye(30), 40, rows + 500, lag_one=0.6)
    X *= np.exp(0.3 * draw(rng, np.eye(1), 40, rows + 500, lag_one=0.99))
    X += 3 * draw(rng, np.eye(2), 40, rows + 500, lag_one=0.99) @ rng.normal(size=(2, 30))
    detector = sh.fit_detector(X[:, :rows])
    found = detector.detect(X[:, rows:] + 10 * rng.normal(size=(500, 30)), 0.01)
    worst, second_worst = np.sort(found.mean(1))[:2]
    assert worst > 0.15 and second_worst > 0.5 and found.mean() > 0.95


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("slow", [3, 10])
def test_rates_hold_beside_held_columns(kind, slow, rng):
    X = rng.normal(size=(40, 1100, 30))
    X[..., :slow] = X[:, np.arange(1100) // 10 * 10, :slow]
    assert ratio(fit(kind, X[:, :100], np.ones(30)), X[:, 100:], 0.01) < 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("start", [85, 105])
def test_a_column_that_steps_once_does_not_blind_a_detector(kind, start, rng):
    X = rng.normal(size=(10, 620, 12))
    X[..., 0] = 1e-3 * X[..., 0] + (np.arange(620) >= start + 5)
    mu = np.full(12, 4.0)
    assert fit(kind, X[:, :120], mu).detect(X[:, 120:] + 2 * mu, 0.01).mean() > 0.9


def test_a_valve_that_flickers_does_not_blind_the_anomaly_detector(rng):
    X = rng.normal(size=(200, 12))
    X[:, 0] = np.isin(np.arange(200), [160, 165, 170, 175, 180, 181, 182, 190, 195, 199])
    fault = 3 * rng.normal(size=(300, 12)) * (np.arange(12) > 0)
    assert sh.fit_detector(X).detect(fault, 0.01).mean() > 0.9


def test_a_change_of_level_does_not_blind_the_anomaly_detector(rng):
    X = draw(rng, np.eye(20), 20, 120, lag_one=0.8) * np.repeat([1, 2], 60)[:, None]
    assert sh.fit_detector(X).detect(9 * rng.normal(size=(300, 20)), 0.01).mean() > 0.8


def test_a_few_slow_columns_raise_the_threshold(rng):
    X = rng.normal(size=(60, 600, 30))
    X[..., :3] = draw(rng, np.eye(3), 60, 600, lag_one=0.99)
    assert ratio(sh.fit_detector(X[:, :100], np.ones(30)), X[:, 100:], 0.01) < 4


@pytest.mark.parametrize(("rows", "most"), [(100, 10), (300, 4)])
def test_slow_sensors_among_fast_ones_raise_the_anomaly_threshold(rows, most, rng):
    X = rng.normal(size=(60, rows + 500, 30))
    X[..., :3] = draw(rng, np.eye(3), 60, rows + 500, lag_one=0.99)
    detector = sh.fit_detector(X[:, :rows])
    assert ratio(detector, X[:, rows:], 0.01) < most
    assert detector.detect(X[:, rows:] + 3 * rng.normal(size=(500, 30)), 0.01).mean() > 0.9


@pytest.mark.parametrize(("rows", "lag_one"), [(12, 0), (200, 0.6)])
def test_columns_that_have_settled_leave_the_anomaly_threshold(rows, lag_one, rng):
    X = draw(rng, np.eye(30), 100, rows + 300, lag_one=lag_one)
    detector = sh.fit_detector(X[:, :rows])
    true = np.quantile(detector.statistic(X[:, rows:]), 0.95, 1)
    assert np.median(detector.threshold(0.05) / true) < 1.25


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int8, np.float32])
def test_the_type_of_the_readings_moves_no_threshold(dtype, rng):
    X = np.round(60 + 10 * draw(rng, np.eye(8), 100, lag_one=0.95))
    for kind in KINDS:
        stored, exact = (fit(kind, Y, np.ones(8)).threshold(0.01) for Y in (X.astype(dtype), X))
        assert stored == pytest.approx(exact, 1e-4), kind


def test_many_replicates_of_few_specimens_count_as_few_rows(rng):
    groups = np.arange(200) % 10
    X = rng.normal(size=(60, 10, 5))[:, groups] + 0.05 * rng.normal(size=(60, 200, 5))
    assert ratio(sh.fit_detector(X, groups=groups), rng.normal(size=(1000, 5)), 0.01) < 1.2


def test_a_counter_among_the_columns_does_not_pass_for_sorting(rng):
    X = draw(rng, np.eye(20), 30, 400, lag_one=0.9)
    X[..., 0] = np.minimum(np.arange(400), 99)
    X[:, 100:, 0] = 50
    assert ratio(sh.fit_detector(X[:, :100]), X[:, 100:], 0.01) < 2


@pytest.mark.parametrize("jamming", ["tones", "binary"])
def test_a_target_is_found_under_jammers_that_are_not_noise(jamming, rng):
    jammers = 30 * np.exp(1j * np.outer([-2.0, 1.1, 2.4], np.arange(16)))
    if jamming == "tones":
        rows = 128
        waves = np.exp(
            2j * np.pi * (np.arange(628)[:, None] * [0.013, 0.11, -0.27] + rng.random((20, 1, 3)))
        )
    else:
        rows = 16
        waves = rng.choice([-1, 1], (20, 516, 3))
    X = waves @ jammers + draw(rng, np.eye(16), *waves.shape[:2], complex_rows=True)
    look = np.exp(0.16j * np.arange(16))
    detector = sh.fit_detector(X[:, :rows], look, phase="unknown", assume_centered=True)
    assert ratio(detector, X[:, rows:], 0.01) < 2
    assert detector.detect(X[:, rows:] + 1.2 * look, 0.01).mean() > 0.8


@pytest.mark.parametrize("centred", [False, True])
def test_rows_of_zeros_leave_the_thresholds_finite(centred, rng):
    X = rng.normal(size=(80, 10))
    X[:50] = 0
    detector = sh.fit_detector(X, assume_centered=centred)
    assert detector.threshold(0.01) < 5 * detector.held_out.max()


@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
@pytest.mark.parametrize("p", [3, 8, 30])
@pytest.mark.parametrize("flaw", ["dead", "referenced"])
def test_rates_hold_for_a_signature_that_the_noise_hardly_reaches(flaw, p, rng):
    X = rng.normal(size=(10, 2300, p))
    X = X * (np.arange(p) > 0) if flaw == "dead" else X - X.mean(-1, keepdims=True)
    detector = sh.fit_detector(X[:, :300], np.ones(p))
    new = X[:, 300:]
    assert detector.detect(new, 0.02).mean() < 0.035 and detector.detect(new + 1, 0.02).all()
