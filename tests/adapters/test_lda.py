import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.utils.estimator_checks import parametrize_with_checks

import shrinkage as sh
from shrinkage.sklearn import ShrinkageLDA
from tests.naive import assert_close, draw, factor_root


@parametrize_with_checks([ShrinkageLDA(missing="drop")])
@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
def test_scikit_learn_s_checks_with_gaps_allowed(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_row_with_gaps_is_classified_by_the_features_that_it_has(classes, rng):
    y = rng.integers(classes, size=80)
    X = draw(rng, factor_root(rng, 6), 80) + rng.normal(size=(3, 6))[y]
    model = ShrinkageLDA(missing="drop", calibrate=False).fit(X, y)
    new = np.where(np.tri(6, 6, -1), np.nan, X[:6])
    given = new.copy()
    matrix = model.discriminant_.covariance.matrix
    for j, found in enumerate(model.predict_proba(new)):
        logs = [multivariate_normal(m[j:], matrix[j:, j:]).logpdf(new[j, j:]) for m in model.means_]
        assert_close(found, softmax(logs + np.log(model.priors_)), 1e-8)
    np.testing.assert_array_equal(new, given)
    calibrated = ShrinkageLDA(missing="drop").fit(X, y)
    assert_close(calibrated.predict_proba(np.full((1, 6), np.nan))[0], calibrated.priors_)
    with pytest.raises(ValueError, match="missing"):
        ShrinkageLDA().fit(X, y).predict(new)


@pytest.mark.parametrize("calibrate", [False, True])
def test_the_probabilities_are_those_of_fit_lda(calibrate, rng):
    y = np.repeat([0, 1], [40, 10])
    X = rng.normal(size=(50, 60)) + 0.3 * y[:, None]
    model = ShrinkageLDA(calibrate=calibrate).fit(X, y)
    assert_close(model.predict_proba(X), sh.fit_lda(X, y, calibrate=calibrate).predict_proba(X))
