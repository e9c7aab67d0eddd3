import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import shrinkage as sh
from tests.spiked.plain_losses import bures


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


def test_an_own_loss_is_drawn_under_its_name(ax):
    line = sh.plot.shrinkers(0.5, bures, ax=ax).lines[-1]
    assert line.get_label() == "bures"
    assert_allclose(line.get_ydata(), sh.eta_star(line.get_xdata(), 0.5, bures))


def test_the_spectrum_marks_what_the_estimate_finds(ax, rng):
    X = 7 + 3 * rng.normal(size=(200, 50)) * np.r_[5, 3, np.ones(48)]
    fit, top = sh.estimate(X, loss="O1"), np.linalg.eigvalsh(np.cov(X.T))[:-3:-1]
    assert_allclose(sh.plot.spectrum(X, ax=ax).lines[1].get_xdata(), top / fit.noise)
    with pytest.raises(ValueError, match="rows that differ"):
        sh.plot.spectrum(np.ones((5, 3)), ax=ax)


def test_every_line_is_in_the_legend(rng):
    X, axes = rng.normal(size=(50, 5)), Figure().subplots(4)
    sh.plot.spectrum(X, ax=axes[0])
    sh.plot.eigenvalues(X, ax=axes[1])
    sh.plot.shrinkers(ax=axes[2])
    sh.plot.roc(sh.fit_detector(X, np.ones(5)), ax=axes[3])
    for ax in axes:
        legend = {text.get_text() for text in ax.get_legend().get_texts()}
        assert {line.get_label() for line in ax.lines} <= legend
