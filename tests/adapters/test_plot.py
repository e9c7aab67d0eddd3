import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import shrinkage as sh


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("rows", [100, 301, 900])
def test_the_law_s_curve_has_the_area_of_the_bars(ax, rows, rng):
    sh.plot.spectrum(3 * rng.normal(size=(rows, 300)), ax=ax)
    x, height = ax.lines[0].get_data()
    bar = ax.patches[0]
    area = np.trapezoid(height, np.log(x)) / np.log1p(bar.get_width() / bar.get_x())
    assert_allclose(area, sum(bar.get_height() for bar in ax.patches), rtol=0.02)


def test_eigenvalues(ax, rng):
    X = rng.normal(size=(60, 20))
    lam = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    assert_allclose(
        sh.plot.eigenvalues(X, "qis", ax=ax).lines[1].get_data(),
        [lam, sh.shrink_eigenvalues(lam, 59, method="qis")],
    )


def test_shrinkers_and_roc(ax, rng):
    x, y = sh.plot.shrinkers(0.5, ["stein"], ax=ax).lines[-1].get_data()
    assert_allclose(y, sh.eta_star(x, 0.5, "stein"))
    detector = sh.fit_detector(rng.normal(size=(50, 5)), np.ones(5))
    assert_allclose(sh.plot.roc(detector, ax=ax).lines[-1].get_data(), detector.roc())
