import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import shrinkage as sh
from shrinkage._prepare.classes import about_class_means
from tests.naive import assert_close, draw, factor_root, kl_loss
from tests.test_stored import pickled_again


@pytest.mark.parametrize("complex_rows", [False, True])
def test_probabilities_are_bayes_rule_on_the_pooled_covariance(complex_rows, rng):
    y = rng.integers(3, size=90)
    priors = [0.2, 0.5, 0.3]
    X = draw(rng, factor_root(rng, 6), 90, complex_rows=complex_rows) + 0.5 * y[:, None] + 100
    means = np.array([X[y == c].mean(0) for c in range(3)])
    pooled = (X - means[y]).T @ (X - means[y]).conj() / 87
    gaps = X[:, None] - means
    distances = np.einsum("nci,ij,ncj->nc", gaps.conj(), np.linalg.inv(pooled), gaps).real
    expected = softmax(np.log(priors) - distances / (1 if complex_rows else 2), axis=1)
    fit = sh.fit_lda(X, y, priors=dict(enumerate(priors)), method="sample")
    assert_close(fit.predict_proba(X), expected)
    assert (fit.predict(X) == expected.argmax(1)).all() and fit.predict(X[0]) == expected[
        0
    ].argmax()
    assert_close(
        sh.fit_lda([X, 2 * X], y, priors=priors, method="sample").predict_proba([X, 2 * X]),
        [expected] * 2,
    )


def test_many_small_classes_do_not_leak_through_their_means(rng):
    root = factor_root(rng, 80)
    y = np.arange(60) % 20
    fit = sh.fit_lda(draw(rng, root, 60) + 9 * rng.normal(size=(20, 80))[y], y)
    assert fit.covariance.n == 40
    assert kl_loss(fit.covariance, root @ root.T) < 0.08


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"method": "linear"}, {"target": "ordered"}])
@pytest.mark.parametrize("unit", [1e6, 1.0, 0.1, 1e-6])
def test_a_feature_constant_within_classes_separates_them_in_any_unit(unit, options, rng):
    y = np.arange(560) % 2
    X = np.c_[rng.normal(size=(560, 20)), unit * (y + 3)]
    assert (sh.fit_lda(X[:60], y[:60], **options).predict(X[60:]) == y[60:]).all()


@pytest.mark.parametrize(("rows", "p"), [(30, 500), (150, 5)])
def test_a_true_separator_outweighs_many_features_and_hides_none(rows, p, rng):
    y = np.arange(rows + 300) % 3
    X = np.c_[rng.normal(size=(rows + 300, p)) + 3 * (y == 2)[:, None], y == 0]
    assert (sh.fit_lda(X[:rows], y[:rows]).predict(X[rows:]) == y[rows:]).mean() > 0.99


def test_a_feature_that_never_varies_is_still_reported(rng):
    y = np.arange(60) % 2
    with pytest.warns(sh.ShrinkageWarning, match=r"no variation, beyond rounding, in column 5\."):
        sh.fit_lda(np.c_[rng.normal(size=(60, 4)), y, np.ones(60)], y)


@pytest.mark.parametrize("row", [0, 1, 2, 57])
def test_an_outlier_is_named_once_and_can_be_dropped(row, rng):
    y = np.arange(200) % 2
    X = pd.DataFrame(rng.normal(size=(200, 6)) + y[:, None], [f"trial {i}" for i in range(200)])
    X.iloc[row, 3] = 1e5
    with pytest.warns(sh.ShrinkageWarning, match=f"row 'trial {row}'") as caught:
        sh.fit_lda(X, y)
    assert len(caught) == 1
    fit = sh.fit_lda(X, y, outliers="drop")
    without = sh.fit_lda(X.drop(X.index[row]), np.delete(y, row))
    assert fit.covariance.outliers == (row,)
    assert_close(fit.means, without.means)
    assert kl_loss(fit.covariance, np.asarray(without.covariance)) < 1e-3


@pytest.mark.parametrize("across_classes", [False, True])
def test_groups_keep_the_scatter_and_stop_replicates_from_leaking(across_classes, rng):
    root = factor_root(rng, 60)
    groups = np.arange(120) % 30
    y = (np.arange(120) // 30 if across_classes else groups) % 3
    X = 0.9 * draw(rng, root, 30)[groups] + 0.436 * draw(rng, root, 120) + 5 * y[:, None]
    pooled = about_class_means(X, y, groups, np.ones(120))
    rows = pooled.residuals[pooled.independent]
    plain = X - pooled.means[y]
    assert len(rows) == 117
    assert_close(rows.T @ rows, plain.T @ plain)
    fit = sh.fit_lda(pd.DataFrame(X), y, groups=pd.Series(groups)[::-1])
    assert fit.covariance.repeats == 117 - 30
    assert kl_loss(fit.covariance, root @ root.T) < 0.06


@pytest.mark.parametrize("place", [0, 20, 40])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_class_of_one_row_adds_a_mean_and_no_residual(place, grouped, rng):
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 6)) + y[:, None]
    lone = np.full(6, -5.0)
    groups = np.arange(40) // 4 if grouped else None
    with pytest.warns(sh.ShrinkageWarning, match="class 2 has only one row") as caught:
        fit = sh.fit_lda(
            np.insert(X, place, lone, 0),
            np.insert(y, place, 2),
            groups=np.insert(groups, place, min(place // 4, 9)) if grouped else None,
        )
    assert len(caught) == 1 and fit.predict(lone) == 2
    assert_close(fit.covariance.matrix, sh.fit_lda(X, y, groups=groups).covariance.matrix, 1e-7)
    fit.transform(X)  # What this caches is not stored.
    assert_close(pickled_again(fit).transform(X), fit.transform(X))


def test_beats_ledoit_wolf_on_spectra(pines):
    X = pines
    y = np.arange(4).repeat(300)
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
    errors = []
    for start in range(4):
        few = slice(start, None, 20)
        fits = sh.fit_lda(X[few], y[few]), peer.fit(X[few], y[few])
        errors.append([np.mean(fit.predict(X) != y) for fit in fits])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < theirs


@pytest.mark.parametrize("p", [2, 6])
def test_transform_is_scikit_learn_s(p, rng):
    y = rng.integers(4, size=90)
    X = draw(rng, factor_root(rng, 6), 90)[:, :p] + rng.normal(size=(4, p))[y] + 50
    fit = sh.fit_lda(X, y, method="sample")
    peer = LinearDiscriminantAnalysis().fit(X, y)
    ours = fit.transform(X)
    theirs = peer.transform(X)
    # Its versions differ on whether the pooled scatter is divided by n or by n − classes.
    factors = np.vecdot(ours.T, theirs.T) / np.vecdot(theirs.T, theirs.T)
    assert_close(ours, theirs * factors)
    assert np.abs(factors) == pytest.approx(1, abs=0.025)
    assert_close(fit.explained_variance_ratio, peer.explained_variance_ratio_)
    assert_close(fit.transform(X[3]), ours[3])
    assert_close(sh.fit_lda([X, 2 * X], y, method="sample").transform([X, 2 * X]), [ours] * 2)


@pytest.mark.parametrize("complex_rows", [False, True])
def test_transform_whitens_and_keeps_the_decision(complex_rows, rng):
    y = np.arange(30) % 3
    X = draw(rng, factor_root(rng, 50), 90, complex_rows=complex_rows) + np.tile(y, 3)[:, None] / 4
    fit = sh.fit_lda(X[:30], y)
    assert_close(fit.scalings.conj().T @ fit.covariance.matrix @ fit.scalings, np.eye(2))
    gaps = fit.transform(X)[:, None] - fit.transform(fit.means)
    assert (np.linalg.norm(gaps, axis=-1).argmin(1) == fit.predict(X)).all()


def classes(rng, sizes, p, distance, items=10, complex_rows=False):
    """A batch of training rows and of new ones, whose class means are about `distance` apart."""
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    z = np.arange(600) % len(sizes)
    rows = draw(rng, np.eye(p), items, len(sizes) + len(y) + len(z), complex_rows=complex_rows)
    means, X, Y = np.split(rows, [len(sizes), len(sizes) + len(y)], 1)
    means *= distance / np.sqrt(2 * p)
    return X + means[:, y], y, Y + means[:, z], z


def overconfidence(fit, Y, z):
    return fit.predict_proba(Y).max(-1).mean() - (fit.predict(Y) == z).mean()


def recalls(fit, Y, z):
    return np.bincount(z, (fit.predict(Y) == z).mean(0)) / np.bincount(z)


@pytest.mark.parametrize("method", ["loo", "linear", "qis"])
@pytest.mark.parametrize(
    ("sizes", "p", "complex_rows"),
    [([60, 12], 120, False), ([40, 10, 30, 15], 60, False), ([40, 10], 40, True)],
)
def test_classes_of_unequal_size_are_recalled_alike(sizes, p, complex_rows, method, rng):
    X, y, Y, z = classes(rng, sizes, p, 3 - complex_rows, 20, complex_rows)
    fit = sh.fit_lda(X, y, priors=np.ones(len(sizes)), method=method)
    assert np.ptp(recalls(fit, Y, z)) < 0.1
    assert abs(overconfidence(fit, Y, z)) < 0.05


@pytest.mark.parametrize(("sizes", "p"), [([20, 20], 150), ([4] * 25, 40), ([150, 150], 3)])
def test_the_stated_probability_is_the_accuracy(sizes, p, rng):
    X, y, Y, z = classes(rng, sizes, p, 2.5, 20)
    assert abs(overconfidence(sh.fit_lda(X, y), Y, z)) < 0.035


def test_classes_that_differ_along_strong_factors_are_no_surer_than_they_are_right(rng):
    X, y, Y, z = classes(rng, [20] * 3, 5, 3)
    loadings = rng.normal(size=(5, 200))
    X, Y = (rows @ loadings + rng.normal(size=(*rows.shape[:2], 200)) for rows in (X, Y))
    assert overconfidence(sh.fit_lda(X, y, calibrate=False), Y, z) > 0.1
    assert abs(overconfidence(sh.fit_lda(X, y), Y, z)) < 0.05


def test_columns_that_seldom_vary_do_not_favour_a_small_class(rng):
    z = np.arange(1000) % 2
    y = np.repeat([0, 1], [60, 12])
    labels = np.r_[y, z]
    dense = rng.normal(size=(10, 1072, 20)) + 0.5 * labels[:, None]
    rare = rng.random((10, 1072, 220)) < np.repeat([0.01, 0], [20, 200])
    X, Y = np.split(np.concatenate([dense, rare], -1), [72], 1)
    with pytest.warns(sh.ShrinkageWarning):
        fit = sh.fit_lda(X, y, priors=[0.5, 0.5])
    assert recalls(fit, Y, z).min() > 0.7


def log_loss(fit, Y, z):
    return -fit.predict_log_proba(Y)[..., np.arange(len(z)), z].mean(-1)


@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
@pytest.mark.parametrize("sizes", [[3, 3, 3], [5, 5, 5], [40, 15, 6]])
def test_words_that_separate_a_few_documents_by_chance_are_not_trusted(sizes, rng):
    y = np.repeat([0, 1, 2], sizes)
    z = np.arange(300) % 3
    topics = rng.dirichlet(np.full(300, 0.1), (12, 4))
    counts = rng.poisson(9 * topics[:, np.r_[y, z]] + 21 * topics[:, 3:])
    X, Y = np.split(counts, [len(y)], 1)
    losses = log_loss(sh.fit_lda(X, y, priors=[1, 1, 1]), Y, z)
    assert losses.mean() < np.log(3) and losses.max() < 3
    assert recalls(sh.fit_lda(X, y, priors=[1, 1, 1]), Y, z).min() > 0.5


def test_held_out_rows_that_are_all_right_do_not_prove_certainty(rng):
    y = np.arange(20) % 2
    X = rng.normal(size=(20, 5)) + 6 * y[:, None]
    stated = sh.fit_lda(X, y).predict_proba(X).max(1)
    assert 0.9 < stated.mean() < 0.999


def test_a_few_wild_rows_leave_the_confidence_right(rng):
    X, y, Y, z = classes(rng, [150, 150], 10, 2)
    X[:, :9] *= 6
    assert abs(overconfidence(sh.fit_lda(X, y), Y, z)) < 0.035


@pytest.mark.parametrize("known_as", ["groups", "copies", "weights"])
def test_rows_that_add_nothing_add_no_confidence(known_as, rng):
    X, y, Y, z = classes(rng, [40, 12], 80, 3)
    copies = rng.permutation(np.arange(156) % 52)
    options = {"groups": copies} if known_as == "groups" else {}
    if known_as == "weights":
        copies = np.arange(156) % 52
        options = {"weights": np.where(np.arange(156) < 52, 1, 1e-9)}
    rows = X[:, copies] + 0.1 * rng.normal(size=(10, 156, 80))
    fit = sh.fit_lda(rows, y[copies], priors=[1, 1], **options)
    assert np.ptp(recalls(fit, Y, z)) < 0.12
    assert abs(overconfidence(fit, Y, z)) < 0.06


def test_a_recording_in_blocks_is_no_surer_than_it_is_right(rng):
    y = np.arange(240) // 60 % 2
    z = np.arange(600) % 2
    means = 0.25 * rng.normal(size=(2, 30))
    fit = sh.fit_lda(draw(rng, np.eye(30), 20, 240, lag_one=0.8) + means[y], y)
    assert abs(overconfidence(fit, rng.normal(size=(600, 30)) + means[z], z)) < 0.06


def test_weights_make_the_means_the_scatter_and_the_frequencies(rng):
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 4)) + y[:, None]
    weights = rng.integers(4, size=40)
    pooled = about_class_means(X, y, None, 1.0 * weights)
    repeated = sh.fit_lda(X.repeat(weights, 0), y.repeat(weights), calibrate=False)
    fit = sh.fit_lda(X, y, weights=weights)
    assert_close(fit.means, repeated.means)
    assert_close(fit.priors, repeated.priors)
    plain = X - fit.means[y]
    reflected = pooled.residuals * pooled.independent[:, None]
    assert_close(weights * reflected.T @ reflected, weights * plain.T @ plain)
    with pytest.raises(ValueError, match="class 0 has no weight"):
        sh.fit_lda(X, y, weights=y)


def test_the_probabilities_hold_under_the_priors_asked_for(rng):
    X, y, Y, z = classes(rng, [60, 60], 60, 2, 20)
    fit = sh.fit_lda(X, y, priors=[9, 1])
    stated = fit.predict_proba(Y)[..., 1].mean(0)
    assert np.average(stated, weights=fit.priors[z]) == pytest.approx(0.1, abs=0.025)
    alone = sh.fit_lda(X[1], y, priors=[9, 1])
    assert_close(fit.predict_proba(Y)[1], alone.predict_proba(Y[1]), 1e-6)


def test_calibration_adds_no_errors_on_spectra(pines, rng):
    y = np.arange(4).repeat(300)
    sizes = np.array([14, 7, 8, 12])
    weights = sizes[y] / sizes[y].sum()
    errors = []
    for _ in range(20):
        few = np.concatenate([300 * c + rng.permutation(300)[:n] for c, n in enumerate(sizes)])
        fits = (sh.fit_lda(pines[few], y[few], calibrate=each) for each in (True, False))
        errors.append([weights @ (fit.predict(pines) != y) for fit in fits])
    calibrated, textbook = np.mean(errors, 0)
    assert calibrated < textbook + 0.005


@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
@pytest.mark.parametrize("y", [[0, 0, 1], [0, 0, 1, 1], [0, 1, 2, 2, 2]])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_fewest_rows_still_give_a_classifier(y, rng):
    X = rng.normal(size=(len(y), 3)) + 30 * np.array(y)[:, None]
    assert sh.fit_lda(X, y).predict(X).tolist() == y


def test_the_log_loss_on_spectra_is_well_under_scikit_learn_s(pines):
    y = np.arange(4).repeat(300)
    losses = []
    for start in range(4):
        few = pines[start::20], y[start::20]
        fits = sh.fit_lda(*few), LinearDiscriminantAnalysis("lsqr", "auto").fit(*few)
        losses.append([-fit.predict_log_proba(pines)[np.arange(1200), y].mean() for fit in fits])
    ours, theirs = np.mean(losses, 0)
    assert ours < 0.7 * theirs


@pytest.mark.filterwarnings("ignore:Only one sample", "ignore:.*has only one row")
def test_classes_of_one_row_take_no_more_than_their_share(rng):
    y = np.r_[np.arange(5).repeat(20), 5:25]
    errors = []
    for _ in range(20):
        means = 0.5 * rng.normal(size=(25, 50))
        X = means[y] + rng.normal(size=(120, 50))
        labels = rng.choice(y, 1000)
        new = means[labels] + rng.normal(size=(1000, 50))
        fits = sh.fit_lda(X, y), LinearDiscriminantAnalysis("lsqr", "auto").fit(X, y)
        errors.append([np.mean(fit.predict(new) != labels) for fit in fits])
    ours, theirs = np.mean(errors, 0)
    assert ours < 1.1 * theirs


@pytest.mark.parametrize(
    ("y", "priors", "message"),
    [
        ("abcdef", None, "every class has only one"),
        ("aaaaaa", None, "only one class"),
        ("aabb", None, "each of the 6 rows"),
        ([0, 0, 1, 1, np.nan, np.nan], None, "missing"),
        ("aaabbb", [1, 1, 1], "priors"),
    ],
)
def test_bad_input(y, priors, message, rng):
    with pytest.raises(ValueError, match=message):
        sh.fit_lda(rng.normal(size=(6, 3)), list(y), priors=priors)


def test_the_decision_function_is_the_log_probability_but_for_a_constant(rng):
    classes = np.arange(60) % 3
    X = rng.normal(size=(60, 5)) + classes[:, None]
    lda = sh.fit_lda(X, classes)
    offsets = lda.decision_function(X) - np.log(lda.predict_proba(X))
    assert np.ptp(offsets, axis=1).max() < 1e-9
