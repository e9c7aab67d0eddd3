"""Plots on matplotlib axes. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._spiked.losses import find_loss
from shrinkage._spiked.maps import bulk_edges
from shrinkage._spiked.shrinkers import eta_star
from shrinkage._support.extras import needs
from shrinkage._support.inputs import as_rows
from shrinkage._support.labels import unlabelled
from shrinkage.detection import Detector
from shrinkage.estimation import estimate, shrink_eigenvalues

with needs("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes

DASHES = ("-", "--", "-.", ":", (0, (5, 4)), (0, (1, 3)), (0, (3, 5, 1, 5)))
REFERENCE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 0}


def _axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _sample_spectrum(X: ArrayLike) -> tuple[Array, int, int]:
    """All p sample eigenvalues, descending; how many are not zero; the degrees of freedom."""
    data = as_rows(unlabelled(X, "X"))
    if data.ndim > 2:
        raise ValueError(f"a plot takes one 2-D data set, not a batch; got shape {data.shape}")
    sample, lam = estimate(X, method="sample"), np.zeros(data.shape[1])
    singular = np.linalg.svd(data - np.asarray(sample.mean), compute_uv=False)
    lam[: sample.rank] = singular[: sample.rank] ** 2 / sample.n
    return lam, sample.rank, len(data) - 1


def spectrum(X: ArrayLike, *, noise: float | None = None, ax: Axes | None = None) -> Axes:
    """The sample eigenvalues against the Marchenko–Pastur law, on a logarithmic axis.

    The spiked model fits if the bars follow the curve, but for a few spikes to its right.
    """
    lam, rank, n = _sample_spectrum(X)
    fit, gamma = estimate(X, loss="O1", noise=noise), len(lam) / n
    units, (lower, upper), ax = lam[:rank] / fit.noise, bulk_edges(gamma), _axes(ax)
    left, right = min(units[-1], lower or np.inf), max(units[0], upper)
    start = max(lower, left)
    count = np.sqrt(rank) * np.log(right / left) / np.log(upper / start)
    edges = np.geomspace(left / 1.001, right * 1.001, int(np.clip(count, 8, 120)) + 1)
    ax.hist(units, edges.tolist(), color="C0", alpha=0.6, label="sample eigenvalues")
    x = np.geomspace(start, upper, 400)
    per_log = len(lam) * np.sqrt(np.maximum((upper - x) * (x - lower), 0)) / (2 * np.pi * gamma)
    ax.plot(
        x, per_log * np.log(edges[1] / edges[0]), "C1", label=f"Marchenko–Pastur, γ = {gamma:.3g}"
    )
    spikes = units[: fit.rank]
    ax.plot(spikes, 0 * spikes, "C3^", clip_on=False, label=f"{fit.rank} spikes")
    ax.set(xscale="log", xlabel=f"eigenvalue / noise variance ({fit.noise:.3g})", ylabel="count")
    ax.margins(y=0.3)  # room for the legend
    ax.legend(loc="upper right", fontsize="small")
    return ax


def eigenvalues(
    X: ArrayLike, methods: Iterable[str] = ("loo", "spiked", "linear"), *, ax: Axes | None = None
) -> Axes:
    """What `shrink_eigenvalues` makes of the non-zero sample eigenvalues of `X`, by each method."""
    (lam, rank, n), ax = _sample_spectrum(X), _axes(ax)
    ax.loglog(lam[:rank], lam[:rank], label="no shrinkage", **REFERENCE)
    for method in [methods] if isinstance(methods, str) else methods:
        shrunk = shrink_eigenvalues(lam, n, method=method)
        ax.loglog(lam[:rank], shrunk[:rank], ".-", markersize=4, linewidth=0.8, label=method)
    ax.set(xlabel="sample eigenvalue", ylabel="shrunk eigenvalue")
    ax.legend()
    return ax


def by_loss(x: Array, curve: Callable[[str], Array], losses: Iterable[str], ax: Axes) -> None:
    """Draw a curve for each loss, dashed so that those that coincide all show."""
    for loss in map(find_loss, [losses] if isinstance(losses, str) else losses):
        style = len(ax.get_legend_handles_labels()[0])
        ax.plot(
            x,
            curve(loss.name),
            color=f"C{style}",
            linestyle=DASHES[style % len(DASHES)],
            label=loss.name,
        )
    ax.legend(ncols=2, fontsize="small")


def shrinkers(
    gamma: float = 1.0,
    losses: Iterable[str] = ("F1", "O1", "N1", "stein"),
    *,
    lam: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """η* against the sample eigenvalue, by default from just below the bulk edge."""
    edge, ax = bulk_edges(gamma)[1], _axes(ax)
    x = np.linspace(0.9 * edge, 2.5 * edge, 1000) if lam is None else np.asarray(lam, float)
    ax.plot(x, x, **REFERENCE)
    by_loss(x, lambda loss: eta_star(x, gamma, loss), losses, ax)
    ax.set(xlabel="sample eigenvalue λ", ylabel=f"η*(λ) at γ = {gamma:.3g}")
    return ax


def roc(detector: Detector, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The predicted detection rate against the false-alarm rate, for each signature and problem."""
    (rates, detection), ax = detector.roc(), _axes(ax)
    ax.semilogx(rates, rates, **REFERENCE)
    for index in np.ndindex(detection.shape[:-1]):
        ax.semilogx(rates, detection[index], label=" ".join(map(str, [label, *index][not label :])))
    ax.set(xlabel="false-alarm rate", ylabel="detection rate", xlim=(1e-4, 1), ylim=(0, 1.02))
    if label or detection.ndim > 1:
        ax.legend()
    return ax
