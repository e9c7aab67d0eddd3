import numpy as np
import pytest

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root, kl_loss


def streamed(X, cuts=(1, 1, 2, 30, 170), **options):
    stream = sh.Accumulator(**options)
    for chunk in np.split(X, cuts):
        stream.update(chunk)
    return stream


@pytest.mark.parametrize("method", sh.METHODS[1:])
@pytest.mark.parametrize("complex_rows", [False, True])
@pytest.mark.parametrize(("mean", "centred"), [(1e6, False), (0.5, True)])
def test_agrees_with_memory(method, complex_rows, mean, centred, rng):
    X = mean + draw(rng, factor_root(rng, 20), 400, complex_rows=complex_rows)
    X[200:] += 1
    fit, expected = (
        call(method=method, assume_centered=centred)
        for call in (streamed(X).estimate, lambda **o: sh.estimate(X, **o))
    )
    assert_close(fit.matrix, expected.matrix, 1e-8)
    assert_close(fit.mean, expected.mean)


@pytest.mark.parametrize("lag_one", [0, 0.9])
def test_the_default_is_nearly_as_accurate(lag_one, rng):
    root = factor_root(rng, 40)
    X = draw(rng, root, 400, lag_one=lag_one)
    fit = streamed(X).estimate()
    assert fit.serial == bool(lag_one)
    assert kl_loss(fit, root @ root.T) < kl_loss(sh.estimate(X), root @ root.T) + 0.02


def test_a_refused_chunk_changes_nothing(rng):
    X = rng.normal(size=(200, 4))
    stream = streamed(X)
    for chunk, message in [(X[:, :3], "4 features"), (X * [1, 1, np.nan, 1], "row 0, column 2")]:
        with pytest.raises(ValueError, match=message):
            stream.update(chunk)
    assert_close(stream.estimate(method="sample").matrix, np.cov(X.T))
    X[[0, 50], 1] = np.nan
    assert streamed(X, missing="drop").estimate().dropped == 2
    with pytest.raises(ValueError, match="too few rows"):
        sh.Accumulator().estimate()
    with pytest.raises(ValueError, match="no variance"):
        streamed(np.full((200, 3), 0.1)).estimate()


@pytest.mark.parametrize("order", [1, -1])
def test_real_chunks_may_come_among_complex_ones(order, rng):
    chunks = [rng.normal(size=(20, 4)) + 3, rng.normal(size=(30, 8)).view(complex)][::order]
    stream = sh.Accumulator()
    for chunk in chunks:
        stream.update(chunk)
    assert_close(stream.estimate(method="sample").matrix, np.cov(np.vstack(chunks).T))
