"""What each released version stored still gives the answers that it gave then."""

import io
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import shrinkage as sh
from shrinkage import _migration
from tests.naive import assert_close

FOLDER = Path(__file__).parent / "data/stored"
Y = np.random.default_rng(1).standard_normal((4, 6))

FIRST = {
    "default": lambda c: [c.matrix, c.mean, c.mahalanobis(Y), c.n, c.rank],
    "with_outlier": lambda c: [c.matrix, c.outliers],
    "spiked_batch": lambda c: [c.matrix, c.noise, c[1].logdet],
    "wide_complex": lambda c: [c.matrix, c.solve(np.ones(6))],
    "detector": lambda d: [d.statistic(Y), d.threshold(0.01), d.miss(2.0)],
    "lda": lambda d: [d.predict_proba(Y)],
    "stream": lambda s: [s.rows, s.update(Y).estimate(method="linear").matrix],
    "comparison": lambda c: [c["linear"].log_likelihood, len(c.best)],
    "sklearn_covariance": lambda e: [e.covariance_, e.precision_, e.score(Y), len(repr(e)) > 0],
    "sklearn_lda": lambda e: [e.predict_proba(Y), len(repr(e)) > 0],
}
ESTIMATES = {
    "labelled": lambda c: [
        *(c.matrix, c.mean, c.n, c.serial),
        *(len(c.notes) > 0, list(c.labels) == list("abcdef")),
    ],
    "ordered": lambda c: [c.matrix, c.solve(np.ones(6)), c.logdet],
    "imputed": lambda c: [c.matrix, c.imputed],
    "forecasts": lambda c: [c.matrix, c[1].variances],
    "linear": lambda c: [c.matrix, c.precision, c.rank],
}
SECOND = {
    **FIRST,
    **ESTIMATES,
    "ace": lambda d: [d.statistic(Y), d.threshold(1e-3), d.held_out],
    "anomaly": lambda d: [d.statistic(Y), d.threshold(1e-3), d.false_alarm(20.0)],
    "portfolio": lambda m: [m.weights, m.variance],
    "forgetful_stream": lambda s: [s.rows, s.update(Y).estimate(method="sample").matrix],
    "sklearn_pca": lambda e: [e.transform(Y), e.score(Y)],
    "skfolio_forecast": lambda e: [e.covariance_],
}
LATER_ESTIMATES = {
    "strong_pairs": lambda c: [c.variances, c.solve(np.ones(520)), c.logdet],
    "batch_target": lambda c: [c.matrix, c[2].n],
    "dated": lambda c: [c.matrix, c.at("2024-06-03").variances],
}
QUESTIONS = {
    **SECOND,
    **LATER_ESTIMATES,
    "gls": lambda g: [g.weights, g.parameter_covariance, g.estimate(Y), g.p_value(Y)],
}
FILES = [
    *(f"0.1.0/{name}.pickle" for name in FIRST),
    *(f"0.2.0/{name}.pickle" for name in SECOND),
    *(f"0.2.0/{name}.npz" for name in ESTIMATES),
    *(f"0.3.0/{name}.pickle" for name in QUESTIONS),
    *(f"0.3.0/{name}.npz" for name in ESTIMATES | LATER_ESTIMATES),
]


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith("shrinkage"):
            assert "._" not in f"{module}.{name}", f"{module}.{name} is private"
        return super().find_class(module, name)


def pickled_again(value):
    return PublicOnly(io.BytesIO(pickle.dumps(value))).load()


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("stored_again", [False, True])
def test_a_stored_object_opens_whole(file, stored_again):
    path = FOLDER / file
    stored = sh.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())
    stored = pickled_again(stored) if stored_again else stored
    answers = np.concatenate([np.ravel(answer) for answer in QUESTIONS[path.stem](stored)])
    with np.load(path.with_name("answers.npz")) as expected:
        np.testing.assert_allclose(answers, expected[path.stem], rtol=1e-9, atol=1e-12)


def test_a_stored_transformer_of_trials_keeps_the_target_that_it_learnt():
    """Each trial is estimated anew, so its answers follow the default estimator."""
    stored = pickle.loads((FOLDER / "0.3.0/trials.pickle").read_bytes())
    assert_close(stored.target_.matrix, np.load(FOLDER / "0.3.0/trials_target.npy"))
    assert (np.linalg.eigvalsh(stored.transform(Y.T[None])) > 0).all()


def test_an_estimate_is_pickled_as_public_classes_and_versioned_state(rng):
    fit = sh.estimate(pl.DataFrame(rng.normal(size=(9, 3))), method="linear")
    assert_close(pickled_again(fit).matrix.to_numpy(), fit.matrix.to_numpy())
    with pytest.raises(ValueError, match="newer version"):
        fit.__setstate__({**fit.__getstate__(), "version": 99})


@pytest.mark.parametrize("method", ["linear", "loo"])
def test_a_stored_stream_of_complex_rows_goes_on(method, rng):
    X = rng.normal(size=(90, 4)) + rng.normal(size=(90, 4)) @ (1j * rng.normal(size=(4, 4)))
    d = X[:60] - X[:60].mean(0)
    sizes = (np.abs(d) ** 2).sum(1)
    old = _migration.Moments(
        60,
        X[:60].mean(0),
        d.T @ d.conj(),
        d.T @ d,
        sizes @ d / sizes.sum() ** 1.5,
        sizes @ sizes / sizes.sum() ** 2,
        (np.abs(np.diff(d, axis=0)) ** 2).sum(0),
        X[[0, 59]],
        2.0**-52,
    )
    stream = sh.Accumulator()
    stream.__setstate__({"missing": "error", "labels": None, "dropped": 0, "_moments": old})
    expected = sh.Accumulator().update(X).estimate(method=method).matrix
    assert_close(stream.update(X[60:] + 0).estimate(method=method).matrix, expected)
