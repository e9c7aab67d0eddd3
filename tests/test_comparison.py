import numpy as np
import pytest
from scipy.stats import multivariate_normal

import shrinkage as sh
from tests.naive import draw, factor_root


@pytest.mark.parametrize("copies", [1, 3])
def test_scores_are_just_below_the_truth_s_even_with_repeated_rows(copies, rng):
    root = factor_root(rng, 40)
    X = draw(rng, root, 45)
    result = sh.compare(X.repeat(copies, axis=0))
    truth = multivariate_normal(cov=root @ root.T).logpdf(X).mean() / 40
    assert set(result) == set(sh.METHODS)
    assert truth - 0.15 < result["loo"].log_likelihood < truth
    assert result["sample"].log_likelihood == -np.inf
    assert "singular" in str(result) and result["loo"].seconds > 0


def test_autocorrelated_rows_get_contiguous_folds(rng):
    X = draw(rng, factor_root(rng, 30), 150, lag_one=0.95)
    honest, leaky = sh.compare(X), sh.compare(X, rows="independent")
    assert honest.serial and honest.best == "loo"
    assert honest["sample"].log_likelihood < leaky["sample"].log_likelihood - 1


def test_bad_input(rng):
    with pytest.raises(ValueError, match="too few rows"):
        sh.compare(rng.normal(size=(3, 5)))
    with pytest.raises(ValueError, match="batch"):
        sh.compare(rng.normal(size=(2, 30, 5)))
