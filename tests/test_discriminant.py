import numpy as np
import pytest
from scipy.special import softmax

import shrinkage as sh
from benchmarks.detection import lda_errors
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


def test_beats_ledoit_wolf_on_spectra(real_data):
    ours, *theirs = lda_errors("pines", 15, draws=5)
    assert ours < min(theirs)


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
