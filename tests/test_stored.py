"""What version 0.1.0 pickled still gives the answers that it gave then."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import shrinkage as sh
from shrinkage import _migration
from tests.naive import assert_close

FOLDER = Path(__file__).parent / "data/stored/0.1.0"
Y = np.random.default_rng(1).standard_normal((4, 6))

QUESTIONS = {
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


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.parametrize("stored_again", [False, True])
def test_a_stored_object_opens_whole(name, stored_again):
    stored = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    stored = pickle.loads(pickle.dumps(stored)) if stored_again else stored
    answers = np.concatenate([np.ravel(answer) for answer in QUESTIONS[name](stored)])
    with np.load(FOLDER / "answers.npz") as expected:
        np.testing.assert_allclose(answers, expected[name], rtol=1e-9, atol=1e-12)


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
