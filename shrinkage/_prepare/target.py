"""Check a target that the user gives, and factor it."""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.form import Form
from shrinkage._linalg.rank import EIGH_ERROR
from shrinkage._linalg.refactoring import correlation_eigenpairs
from shrinkage._support.inputs import refuse_first
from shrinkage._support.options import LearntTarget
from shrinkage._tables.arrays import as_hermitian
from shrinkage._tables.labels import listed

# Up to this many features an earlier estimate acts exactly as its matrix does. Past it, a factored
# one stays so; test_a_wide_estimate_as_target_stays_factored
DENSE = 1000
INDEFINITE = "target must be positive definite, but it is singular or has a negative eigenvalue"


def _of_matrix(values: Any, labels: Any = None) -> Form:
    """Its root is that of the correlations, so neither the columns' order nor units matter."""
    matrices = as_hermitian(values, "target", labels)
    variances = matrices.diagonal(0, -2, -1).real
    refuse_first((variances <= 0).any(-1), INDEFINITE)
    scales = np.sqrt(variances)
    spectrum, vectors = correlation_eigenpairs(matrices, scales)
    least = spectrum[..., -1]
    refuse_first(least <= EIGH_ERROR * spectrum[..., 0], INDEFINITE)
    return Form(vectors, spectrum, least, scales)


def _of_estimate(estimate: Any, labels: Any) -> Form:
    own = estimate.labels
    if labels is not None and own is not None and list(own) != list(labels):
        unmatched = sorted(set(own) ^ set(labels), key=str)
        if unmatched:
            raise ValueError(f"the labels of target do not match: only one has {listed(unmatched)}")
        estimate = estimate.select(labels)
    form = estimate._form
    refuse_first(form.floor == 0, INDEFINITE)
    k, p = form.vectors.shape[-2:]
    return _of_matrix(form.dense()) if p <= max(DENSE, 3 * k) else form


def given_target(value: Any, labels: Any, data: Array) -> Form | None:
    """The target for `data` (..., rows, p): one for all, or one an item. None if none is given."""
    if value is None or isinstance(value, str):
        return None
    if isinstance(value, LearntTarget):
        form = value.estimate._form
    elif hasattr(value, "_form"):
        form = _of_estimate(value, labels)
    else:
        form = _of_matrix(value, labels)
    *own, size = form.scales.shape
    *batch, _, p = data.shape
    fits = len(own) <= len(batch) and all(
        a in (1, b) for a, b in zip(own[::-1], batch[::-1], strict=False)
    )
    if size != p or not fits:
        by_item = f", or {(*batch, p, p)} for one an item" * bool(batch)
        raise ValueError(f"target must have the shape {(p, p)}{by_item}; got {(*own, size, size)}")
    if data.dtype.kind != "c" and form.vectors.dtype.kind == "c":
        raise ValueError("target is complex, but the data are real")
    return form


def for_items(target: Form, batch: tuple[int, ...], chunk: slice) -> Form:
    """The targets of a slice of the flattened batch. One that is shared is not repeated."""
    if not target.floor.ndim:
        return target.item((None,))
    numbers = np.broadcast_to(np.arange(target.floor.size).reshape(target.floor.shape), batch)
    chosen = numbers.flat[chunk] if target.floor.size > 1 else [0]
    return target.item(np.unravel_index(chosen, target.floor.shape))
