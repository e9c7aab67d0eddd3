import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag, toeplitz
from scipy.signal import butter, sosfiltfilt

import shrinkage as sh
from shrinkage._prepare import target as targets
from tests.naive import (
    assert_close,
    assert_same_covariance,
    draw,
    factor_root,
    kl_loss,
    matrix_function,
    sample_covariance,
)


def autoregressive(p, link=0.8):
    return toeplitz(link ** np.arange(p))


def rows_of(rng, truth, *shape):
    return draw(rng, np.linalg.cholesky(truth), *shape, complex_rows=np.iscomplexobj(truth))


def naive(X, target, **options):
    spread = np.sqrt(target.diagonal().real)
    root = spread[:, None] * matrix_function(target / np.outer(spread, spread), np.sqrt)
    return root @ sh.estimate(X @ np.linalg.inv(root).T, **options).matrix @ root.conj().T


def gain(X, truth):
    return kl_loss(sh.estimate(X), truth) - kl_loss(sh.estimate(X, target="ordered"), truth)


OPTIONS = [
    {},
    {"scale": False},
    {"method": "linear"},
    {"method": "qis"},
    {"loss": "stein"},
    {"weights": np.linspace(0, 1, 24)},
    {"half_life": 30, "assume_centered": True},
    {"groups": np.arange(24) // 2},
    {"outliers": "downweight"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options))
@pytest.mark.parametrize(("p", "link"), [(8, 0.6), (60, 0.6j)])
def test_it_whitens_estimates_and_colours(options, p, link, rng):
    units = rng.uniform(1, 9, p)
    X = rows_of(rng, autoregressive(p, 1.2 * link), 24) * units
    target = autoregressive(p, link) * np.outer(units, units)
    assert_same_covariance(sh.estimate(X, target=target, **options), naive(X, target, **options))


def test_pooled_epochs_keep_their_own_means(rng):
    truth = autoregressive(10)
    X = rows_of(rng, truth, 4, 12) + 50 * rng.normal(size=(4, 1, 10))
    assert_same_covariance(sh.estimate(X, target=truth, pool=True), naive(X, truth, pool=True))
    assert kl_loss(sh.estimate(list(X), target="ordered", pool=True), truth) < 0.03


def test_the_identity_is_the_default_and_a_target_s_size_does_not_matter(rng):
    X, target = draw(rng, factor_root(rng, 20), 15), autoregressive(20)
    assert_same_covariance(sh.estimate(X, target=np.eye(20)), sh.estimate(X).matrix)
    assert_same_covariance(sh.estimate(X, target=1e9 * target), naive(X, target))


@pytest.mark.parametrize("rows", [20, 80, 300])
def test_the_truth_leaves_almost_no_loss(rows, rng):
    root = rng.normal(size=(80, 100)) * rng.uniform(0.1, 10, (80, 1))
    X, truth = draw(rng, root, rows), root @ root.T
    stream = sh.Accumulator().update(X)
    assert kl_loss(sh.estimate(X), truth) > 0.04
    assert kl_loss(sh.estimate(X, target=truth), truth) < 0.005
    assert kl_loss(stream.estimate(target=truth), truth) < 0.006


@pytest.mark.parametrize("link", [0.5, 0.9, -0.9, 0.9 * np.exp(1j)])
@pytest.mark.parametrize("rows", [15, 60, 240])
def test_ordered_cuts_the_loss_on_autoregressive_columns(link, rows, rng):
    truth = autoregressive(60, link)
    X = rows_of(rng, truth, rows)
    assert gain(X, truth) > 0.75 * kl_loss(sh.estimate(X), truth)


@pytest.mark.parametrize(("in_order", "least"), [(True, 0.15), (False, -0.01)])
def test_ordered_on_real_data(in_order, least, data_folder, rng):
    X, gains = np.load(data_folder / "p300.npz")["X"].astype(float), []
    X = X if in_order else rng.permutation(X, axis=1)
    for _ in range(10):
        train, test = np.split(rng.permutation(X)[:400], [101])
        ordered, plain = (sh.estimate(train, target=t, outliers="keep") for t in ("ordered", None))
        gains.append((ordered.log_likelihood(test) - plain.log_likelihood(test)).mean() / 100)
    assert np.mean(gains) > least


def test_factors_do_not_hide_the_autoregression(rng):
    root = np.c_[np.linalg.cholesky(autoregressive(100, 0.9)), rng.normal(size=(100, 3))]
    assert gain(draw(rng, root, 100), root @ root.T) > 0.07


def test_the_autoregression_restarts_with_each_channel(rng):
    truth = block_diag(*[autoregressive(20, 0.95)] * 4)
    assert kl_loss(sh.estimate(rows_of(rng, truth, 40), target="ordered"), truth) < 0.02


def test_an_ordered_target_keeps_a_strong_pair(rng):
    X = rng.standard_normal((80, 150))
    X[:, 3] = 0.95 * X[:, 90] + 0.3 * X[:, 3]
    assert sh.estimate(X, target="ordered").correlation[3, 90] > 0.9


def test_lags_no_larger_than_chance_are_dropped(rng):
    X = rng.normal(size=(30, 60, 40))
    for column in range(1, 40):
        X[..., column] += 0.5 * X[..., column - 1]
    last = sh.estimate(X, target="ordered")._factors.band[:, -1]
    assert last[:, 1].all()
    assert np.mean(last[:, -1] == 0) > 0.5


def test_unordered_columns_get_the_default(rng):
    X = draw(rng, factor_root(rng, 40), 30, 50)
    fit = sh.estimate(X, target="ordered")
    assert_close(fit.matrix, sh.estimate(X).matrix, 1e-8)
    assert "no order" in fit.notes[0]


@pytest.mark.parametrize("rows", [20, 100, 400])
def test_smooth_columns_give_a_definite_matrix(rows, rng):
    low_pass = butter(4, 12, fs=256, output="sos")
    X = sosfiltfilt(low_pass, rng.normal(size=(rows + 50, 500)))[:, 200:-200]
    fit, plain = (sh.estimate(X[:rows], target=target) for target in ("ordered", None))
    assert np.linalg.eigvalsh(fit.matrix)[0] > 0
    assert 0.75 < fit.variances.mean() / X.var() < 1.5
    assert fit.log_likelihood(X[rows:]).mean() > plain.log_likelihood(X[rows:]).mean()


def test_columns_that_are_exactly_predictable(rng):
    X = draw(rng, np.vander(np.linspace(0, 1, 400), 3), 30)
    fit = sh.estimate(X, target="ordered", scale=False)
    assert np.isfinite(fit.log_likelihood(X)).all()
    assert_allclose(fit.variances, X.var(0, ddof=1), rtol=0.5)


@pytest.mark.parametrize("p", [1, 2, 3, 30])
@pytest.mark.parametrize("rows", [2, 3, 9])
def test_ordered_takes_the_smallest_shapes(p, rows, rng):
    fit = sh.estimate(rng.normal(size=(rows, p)), target="ordered")
    assert np.linalg.eigvalsh(fit.matrix).min() > 0


@pytest.mark.parametrize("kind", ["matrix", "ordered", "factored", "factored and ordered"])
@pytest.mark.parametrize(("p", "link"), [(12, 0.8), (210, 0.8), (70, 0.8j)])
def test_every_member_agrees_with_the_matrix(kind, p, link, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(targets, "DENSE", 0)
    root = np.c_[np.linalg.cholesky(autoregressive(p, link)), rng.normal(size=(p, 2))]
    root *= rng.uniform(1, 3, (p, 1))
    X, Y = (2 + draw(rng, root, 2, 16, complex_rows=np.iscomplexobj(root)) for _ in range(2))
    target = {
        "matrix": autoregressive(p, link),
        "ordered": "ordered",
        "factored": sh.estimate(Y),
        "factored and ordered": sh.estimate(Y[0], target="ordered"),
    }[kind]
    fit = sh.estimate(X, target=target)
    R, centred = fit.matrix, Y - X.mean(1, keepdims=True)
    inverse, variances = np.linalg.inv(R), R.diagonal(0, 1, 2).real
    distances = np.einsum("bki,bij,bkj->bk", centred.conj(), inverse, centred).real
    pivots = np.sqrt(inverse.diagonal(0, 1, 2).real)
    assert_array_equal(R, R.conj().mT)
    assert_close(fit.mean, X.mean(1))
    assert_close(fit.precision, inverse)
    assert_close(fit.variances, variances)
    assert_close(fit.correlation, R / np.sqrt(variances[:, None] * variances[..., None]))
    partial = 2 * np.eye(p) - inverse / (pivots[:, None] * pivots[..., None])
    assert_allclose(fit.partial_correlation, partial, atol=1e-10)
    assert_close(fit.logdet, np.linalg.slogdet(R)[1])
    assert_close(fit.solve(Y[0, 0]), inverse @ Y[0, 0])
    assert_close(fit.dot(Y.mT), R @ Y.mT)
    assert_close(fit.mahalanobis(Y), distances)
    white = fit.whiten(fit.mean[:, None] + np.linalg.cholesky(R).mT)
    assert_close(white.mT @ white.conj(), np.broadcast_to(np.eye(p), R.shape))
    values, vectors = fit.components(3)
    assert_close(values, np.linalg.eigvalsh(R)[:, :-4:-1])
    assert_close(vectors @ R.mT, vectors * values[..., None], 1e-8)
    assert_close(fit.select([9, 2, 3]).matrix, R[:, [9, 2, 3]][..., [9, 2, 3]])
    assert_close((3 * fit[1]).matrix, 3 * R[1])
    assert_close((3 * fit).noise, 3 * fit.select([1, 2]).noise)
    fit.save(tmp_path / "fit.npz")
    for back in (sh.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(fit))):
        assert_close(back.matrix, R)
        assert back.notes == fit.notes and "toward" in fit.notes[0]


@pytest.mark.parametrize("target", ["ordered", autoregressive(30)], ids=["ordered", "matrix"])
def test_no_shrinkage_stays_none_and_singular(target, rng):
    X = rows_of(rng, autoregressive(30), 10)
    fit = sh.estimate(X, target=target, method="sample", null_space="empty")
    assert_close(fit.matrix, np.cov(X.T))
    assert_allclose(fit.logdet, np.log(np.linalg.eigvalsh(np.cov(X.T))[-9:]).sum())
    assert_close(fit.matrix @ fit.precision @ fit.matrix, fit.matrix)


def test_spikes_are_counted_above_the_target(rng):
    target = autoregressive(50)
    root = np.c_[2 * np.linalg.cholesky(target), 3 * rng.normal(size=(50, 2))]
    fit = sh.estimate(draw(rng, root, 200), target=target, loss="F1")
    assert fit.rank == 2 and fit.noise == pytest.approx(4, rel=0.05)


def test_an_earlier_estimate_acts_as_its_matrix(rng, monkeypatch):
    X, Y = draw(rng, factor_root(rng, 90), 2, 20) * rng.uniform(1, 3, (2, 1, 90))
    earlier = sh.estimate(Y)
    assert_same_covariance(sh.estimate(X, target=earlier), naive(X, earlier.matrix))
    monkeypatch.setattr(targets, "DENSE", 0)
    unscaled = sh.estimate(X, target=earlier, scale=False)
    assert_same_covariance(unscaled, naive(X, earlier.matrix, scale=False))
    assert kl_loss(sh.estimate(X, target=earlier), naive(X, earlier.matrix)) < 0.01


def peak_memory(call):
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


def test_a_wide_estimate_as_target_stays_factored(rng):
    days = rng.normal(size=(4, 20, 4000)) * rng.uniform(1, 3, 4000)
    fit = sh.estimate(days[0])
    for X in days[1:]:
        fit = sh.estimate(X, target=fit)
    assert len(pickle.dumps(fit)) < 1.1 * days.nbytes


def test_ordered_stays_factored(rng):
    X = rng.normal(size=(30, 6001))
    X = X[:, 1:] + 0.5 * X[:, :-1]
    sh.estimate(X[:, :50], target="ordered").log_likelihood(X[:, :50])  # compiles
    scores, peak = peak_memory(lambda: sh.estimate(X[:20], target="ordered").log_likelihood(X[20:]))
    assert peak < 10 * X.nbytes
    assert scores.mean() / 6000 == pytest.approx(-np.log(2 * np.pi * np.e) / 2, abs=0.05)


def test_the_target_is_not_kept(rng):
    X = rng.normal(size=(200, 100))
    assert len(pickle.dumps(sh.estimate(X, target=autoregressive(100)))) < 1.1 * 8 * 100**2


@pytest.mark.parametrize("missing", ["error", "drop", "impute"])
def test_items_of_a_batch_get_their_own_targets(missing, rng):
    links = np.array([0.9, -0.5, 0.2])
    own = np.array([autoregressive(8, link) for link in links])
    X = np.array([[rows_of(rng, target, 30) for target in own] for _ in range(2)])
    X[1, 1, ::7, 2] = 0 if missing == "error" else np.nan
    for target in (own, own[0], "ordered"):
        fit = sh.estimate(X, target=target, missing=missing)
        for item in [(0, 0), (1, 1), (1, 2)]:
            one = target[item[1]] if target is own else target
            alone = sh.estimate(X[item], target=one, missing=missing)
            assert_same_covariance(fit[item], alone.matrix, 1e-6)


def test_a_batch_of_many_chunks(rng):
    X = rows_of(rng, autoregressive(40), 150, 12)
    for target in ("ordered", autoregressive(40)):
        last = sh.estimate(X[-1], target=target).matrix
        assert_same_covariance(sh.estimate(X, target=target)[-1], last)


@pytest.mark.parametrize("dense", [0, 1000])
def test_a_target_helps_with_gaps_too(dense, rng, monkeypatch):
    monkeypatch.setattr("shrinkage._methods.fitting.DENSE", dense)
    truth = autoregressive(40)
    X = np.where(rng.random((40, 40)) < 0.1, np.nan, rows_of(rng, truth, 40))
    plain, *others = (sh.estimate(X, target=t, missing="impute") for t in (None, truth, "ordered"))
    for fit in others:
        assert kl_loss(fit, truth) < kl_loss(plain, truth) / (6 if dense else 3)
        assert fit.imputed == np.isnan(X).sum()


@pytest.mark.parametrize("link", [0.8, 0.8j])
def test_matrices_and_streams_take_targets(link, rng):
    truth = autoregressive(20, link)
    X = 1 + rows_of(rng, truth, 60)
    stream, S = sh.Accumulator().update(X[:25]).update(X[25:]), sample_covariance(X)
    expected = naive(X, truth, method="qis")
    assert_same_covariance(sh.shrink(S, 59, method="qis", target=truth), expected)
    assert_same_covariance(stream.estimate(method="qis", target=truth), expected)
    for fit in (sh.shrink(S, 59, target="ordered"), stream.estimate(target="ordered")):
        assert kl_loss(fit, sh.estimate(X, target="ordered").matrix) < 0.01
        assert kl_loss(fit, truth) < kl_loss(sh.estimate(X), truth)
    assert_close(fit.mean, X.mean(0))


def test_labelled_targets_are_aligned(rng):
    names, order = list("abcdef"), list("fbdace")
    X = pd.DataFrame(rows_of(rng, autoregressive(6), 20), columns=names)
    earlier = sh.estimate(X[order][:10])
    expected = naive(X.to_numpy(), earlier.matrix.loc[names, names].to_numpy())
    for target in (earlier, earlier.matrix, earlier.matrix.loc[names]):
        assert_same_covariance(sh.estimate(X, target=target), expected)
    assert_same_covariance(sh.estimate(pl.from_pandas(X), target=earlier), expected)
    assert_same_covariance(sh.estimate(X, target=pl.from_pandas(earlier.matrix)), expected)
    for target in (earlier, earlier.matrix):
        with pytest.raises(ValueError, match=r"labels of target .* 'z'"):
            sh.estimate(X.rename(columns={"a": "z"}), target=target)


@pytest.mark.parametrize("target", ["ordered", autoregressive(6)], ids=["ordered", "matrix"])
def test_messages_name_the_user_s_own_cells(target, rng):
    X = pd.DataFrame(rows_of(rng, autoregressive(6), 80), columns=list("abcdef"))
    gross, gap = X.copy(), X.copy()
    gross.loc[5, "c"], gap.loc[5, "c"] = 1e5, np.nan
    with pytest.warns(sh.ShrinkageWarning, match="row 5, in column 'c' were kept"):
        sh.estimate(gross, target=target)
    with pytest.warns(sh.ShrinkageWarning, match="no variation, beyond rounding, in column 'd'"):
        sh.estimate(X.assign(d=1.0), target=target)
    with pytest.raises(ValueError, match="in the columns 'c';"):
        sh.estimate(gap, target=target)
    without = sh.estimate(X.drop(5), target=target).matrix.to_numpy()
    assert_same_covariance(sh.estimate(gap, target=target, missing="drop"), without)
    fit = sh.estimate(gross, target=target, outliers="drop")
    assert_same_covariance(fit, without)
    assert fit.outliers == (5,)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("banded", "unknown target"),
        (np.eye(4), r"shape \(3, 3\)"),
        (np.ones(3), "square"),
        (np.ones((2, 1, 1)) * np.eye(3), r"shape \(3, 3\)"),
        (np.ones((3, 3)), "positive definite"),
        (-np.eye(3), "positive definite"),
        (sh.shrink(np.ones((3, 3)), 9, method="sample"), "positive definite"),
        (np.triu(np.ones((3, 3))), "not symmetric"),
        (np.eye(3) * np.nan, "target has a missing"),
        (autoregressive(3, 0.5j), "complex"),
    ],
)
def test_bad_targets(target, message, rng):
    with pytest.raises(ValueError, match=message):
        sh.estimate(rng.normal(size=(9, 3)), target=target)


def test_an_ordered_target_is_the_same_alone_and_beside_a_longer_run(rng):
    runs = rows_of(rng, autoregressive(64), 2, 40)
    runs += rng.normal(size=(2, 40, 3)) @ rng.normal(size=(3, 64))
    together = sh.estimate([runs[0, :10], runs[1]], target="ordered").matrix
    assert_close(together[0], sh.estimate(runs[0, :10], target="ordered").matrix, 1e-4)
