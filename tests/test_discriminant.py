import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root, kl_loss


@pytest.mark.parametrize("complex_rows", [False, True])
def test_probabilities_are_bayes_rule_on_the_pooled_covariance(complex_rows, rng):
    y, priors = rng.integers(3, size=90), [0.2, 0.5, 0.3]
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
    root, y = factor_root(rng, 80), np.arange(60) % 20
    fit = sh.fit_lda(draw(rng, root, 60) + 9 * rng.normal(size=(20, 80))[y], y)
    assert fit.covariance.n == 40
    assert kl_loss(fit.covariance, root @ root.T) < 0.08


def test_beats_ledoit_wolf_on_spectra(pines):
    X, y = pines, np.arange(4).repeat(300)
    peer, errors = LinearDiscriminantAnalysis("lsqr", shrinkage="auto"), []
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
    fit, peer = sh.fit_lda(X, y, method="sample"), LinearDiscriminantAnalysis().fit(X, y)
    ours, theirs = fit.transform(X), peer.transform(X)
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


@pytest.mark.parametrize(
    ("y", "priors", "message"),
    [
        ("aaabbc", None, "class 'c' has only one row"),
        ("aaaaaa", None, "only one class"),
        ("aabb", None, "each of the 6 rows"),
        ([0, 0, 1, 1, np.nan, np.nan], None, "missing"),
        ("aaabbb", [1, 1, 1], "priors"),
    ],
)
def test_bad_input(y, priors, message, rng):
    with pytest.raises(ValueError, match=message):
        sh.fit_lda(rng.normal(size=(6, 3)), list(y), priors=priors)
