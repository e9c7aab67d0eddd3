"""pyRiemann and nilearn."""

import pickle
from functools import partial

import numpy as np
import pytest
from nilearn.connectome import ConnectivityMeasure, prec_to_partial
from nilearn.signal import clean
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances, XdawnCovariances
from pyriemann.spatialfilters import CSP, Xdawn
from scipy.signal import butter, sosfiltfilt
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import shrinkage as sh
from shrinkage.pyriemann import covariances
from shrinkage.sklearn import ShrinkageCovariance, TrialCovariances
from tests.naive import assert_close, draw

Y = np.arange(240) % 2


def band_passed(data, band):
    return (
        data if band is None else sosfiltfilt(butter(4, band, "band", fs=256, output="sos"), data)
    )


def held_out(*steps, trials):
    return clone(make_pipeline(*steps)).fit(trials[:120], Y[:120]).score(trials[120:], Y[120:])


def weak_rhythm(rng, band):
    """Trials of 8 × 64, in half of which a weak source is weaker still."""
    root = rng.normal(size=(8, 8)) / np.arange(1, 9) ** 1.5
    sources = draw(rng, np.eye(8), 240, 192, lag_one=0.8)
    sources[Y == 1, :, 5] *= 0.4
    return band_passed(root @ sources.mT, band)[..., 64:128]


def test_linear_is_pyriemann_s_lwf_by_either_way_and_after_a_clone(muse):
    trials = muse[0].reshape(4, 60, 256).swapaxes(0, 1)
    expected = Covariances("lwf").transform(trials)
    assert_close(clone(TrialCovariances("linear")).transform(trials), expected, 1e-8)
    step = clone(Covariances(partial(covariances, method="linear")))
    assert_close(step.transform(trials), expected, 1e-8)
    assert_close(Covariances(covariances).transform(trials), TrialCovariances().transform(trials))


@pytest.mark.parametrize("band", [None, (8, 30)])
def test_the_default_classifies_better_than_lwf(rng, band):
    trials = weak_rhythm(rng, band)
    steps = TrialCovariances(), Covariances("lwf")
    ours, theirs = (held_out(step, MDM(), trials=trials) for step in steps)
    assert ours > max(theirs, 0.8)
    assert held_out(Covariances(covariances), CSP(2), LogisticRegression(), trials=trials) > 0.8


def test_narrow_band_trials_stay_well_conditioned(rng):
    trials = band_passed(rng.normal(size=(20, 32, 512)), (8, 13))[..., 200:264]
    assert np.linalg.cond(TrialCovariances().transform(trials)).max() < 1e6
    assert np.linalg.cond(TrialCovariances(method="sample").transform(trials)).min() > 1e9


def test_the_bound_leaves_ordinary_trials_and_an_empty_null_space_alone(rng):
    trials = rng.normal(size=(5, 8, 64))
    assert_close(covariances(trials), sh.estimate(trials.mT, rows="independent").matrix)
    trials -= trials.mean(1, keepdims=True)
    assert (np.linalg.matrix_rank(covariances(trials, null_space="empty")) == 7).all()


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_a_batch_target_holds_no_test_trial_and_no_trial_s_own_rows(rng, method):
    trials, step = weak_rhythm(rng, None)[:13], TrialCovariances(method, target="batch")
    with pytest.raises(NotFittedError):
        step.transform(trials)
    training = clone(step).fit_transform(trials)
    fitted = pickle.loads(pickle.dumps(step.fit(trials[1:])))
    assert_close(fitted.transform(trials[:1])[0], training[0], 1e-2)
    assert_close(fitted.transform(trials)[:1], fitted.transform(trials[:1]))
    assert not np.allclose(training, TrialCovariances(method).transform(trials), rtol=1e-2)
    with pytest.raises(ValueError, match="8 channels"):
        fitted.transform(trials[:, :5])


def test_xdawn_works_on_an_average_reference(rng):
    trials = rng.normal(size=(240, 8, 40))
    trials[Y == 1] += 0.4 * np.outer(rng.normal(size=8), np.sin(np.arange(40) / 4))
    trials -= trials.mean(1, keepdims=True)
    step = XdawnCovariances(1, estimator=covariances, xdawn_estimator=covariances)
    assert held_out(step, MDM(), trials=trials) > 0.9
    assert Xdawn(2, estimator=covariances).fit_transform(trials, Y).shape == (240, 4, 40)


def test_trials_must_have_their_axes_and_no_mask(rng):
    with pytest.raises(ValueError, match="trials, channels, times"):
        TrialCovariances().transform(np.eye(3))
    with pytest.raises(ValueError, match="channels, times"):
        covariances(np.ones(3))
    with pytest.raises(ValueError, match="missing"):
        TrialCovariances().transform(list(np.ma.masked_greater(rng.normal(size=(3, 4, 50)), 2)))


@pytest.mark.parametrize("regions", [20, 100])
def test_nilearn_invents_no_connections_in_band_passed_series(rng, regions):
    precision = np.eye(regions) - 0.35 * (np.eye(regions, k=1) + np.eye(regions, k=-1))
    series = draw(rng, np.linalg.cholesky(np.linalg.inv(precision)), 4, 200)
    scans = [clean(x, t_r=2, low_pass=0.08, high_pass=0.01, standardize=None) for x in series]

    def errors(estimator):
        found = ConnectivityMeasure(estimator, kind="partial correlation").fit_transform(scans)
        return np.abs(found - prec_to_partial(precision))

    ours, theirs = errors(ShrinkageCovariance()), errors(None)
    assert ours.max() < 0.5 and np.mean(ours**2) < np.mean(theirs**2)
    for kind in ("correlation", "covariance", "precision", "tangent"):
        found = ConnectivityMeasure(ShrinkageCovariance(), kind=kind).fit_transform(scans)
        assert found.shape == (4, regions, regions) and np.isfinite(found).all()
