"""Plots on matplotlib axes. Each draws on `ax`, or on a new figure, and returns the axes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._spiked.losses import LossLike, find_loss
from shrinkage._spiked.maps import bulk_edges
from shrinkage._spiked.shrinkers import eta_star
from shrinkage._support.extras import needs
from shrinkage._support.inputs import EPS, require_finite, working_dtype
from shrinkage._tables.arrays import read_rows
from shrinkage.detection import Detector
from shrinkage.eigenvalues import shrink_eigenvalues

with needs("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes

Losses = LossLike | Iterable[LossLike]

DASHES = ("-", "--", "-.", ":", (0, (5, 4)), (0, (1, 3)), (0, (3, 5, 1, 5)))
REFERENCE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 0}


def _axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _sample_spectrum(X: ArrayLike) -> tuple[Array, int, int]:
    """The sample eigenvalues that are not zero, descending; the degrees of freedom; and p."""
    data = read_rows(X).values
    if data.ndim > 2:
        raise ValueError(f"a plot takes one 2-D data set, not a batch; got shape {data.shape}")
    require_finite(data, "X", 2)
    if (data == data[:1]).all():
        raise ValueError("X has no spectrum: it needs at least 2 rows that differ")
    rows, p = data.shape
    n = rows - 1
    singular = np.linalg.svdvals(data - data.mean(0, working_dtype(data)))[:n]
    rounding = singular[0] * max(rows, p) * EPS
    return singular[singular > rounding] ** 2 / n, n, p


def spectrum(X: ArrayLike, *, noise: float | None = None, ax: Axes | None = None) -> Axes:
    """The sample eigenvalues against the Marchenko–Pastur distribution, on a logarithmic axis.

    The spiked model fits if the bars follow the curve, but for a few spikes to its right.

    Parameters
    ----------
    X : array_like of shape (rows, p)
    noise : float, optional
        The noise variance; estimated by default.
    ax : matplotlib.axes.Axes, optional
    """
    lam, n, p = _sample_spectrum(X)
    shrunk = shrink_eigenvalues(lam, n, p, loss="O1", noise=noise)
    gamma = p / n
    level = noise or shrunk[-1]
    units = lam / level
    lower, upper = bulk_edges(gamma)
    left = min(units[-1], lower or np.inf)
    right = max(units[0], upper)
    start = max(lower, left)
    # The bins are even in log λ, and about √p of them lie under the curve.
    bins = np.sqrt(len(lam)) * np.log(right / left) / np.log(upper / start)
    edges: Any = np.geomspace(left / 1.001, right * 1.001, int(np.clip(bins, 9, 121)))
    ax = _axes(ax)
    ax.hist(units, edges, color="C0", alpha=0.6, label="sample eigenvalues")
    x = np.geomspace(start, upper, 400)
    # This is λ times the Marchenko–Pastur density, and so the density of log λ.
    density = np.sqrt((upper - x) * (x - lower)) / (2 * np.pi * gamma)
    expected = p * density * np.log(edges[1] / edges[0])
    ax.plot(x, expected, "C1", label=f"Marchenko–Pastur, γ = {gamma:.3g}")
    spikes = units[: np.count_nonzero(shrunk > level)]
    ax.plot(spikes, 0 * spikes, "C3^", clip_on=False, label=f"spikes: {len(spikes)}")
    ax.set(xscale="log", xlabel=f"eigenvalue / noise variance ({level:.3g})", ylabel="count")
    ax.margins(y=0.3)  # room for the legend
    ax.legend(loc="upper right", fontsize="small")
    return ax


def eigenvalues(
    X: ArrayLike, methods: Iterable[str] = ("auto", "spiked", "linear"), *, ax: Axes | None = None
) -> Axes:
    """What `shrink_eigenvalues` makes of the non-zero sample eigenvalues of `X`, by each method.

    Parameters
    ----------
    X : array_like of shape (rows, p)
    methods : str or iterable of str
    ax : matplotlib.axes.Axes, optional
    """
    lam, n, p = _sample_spectrum(X)
    ax = _axes(ax)
    ax.loglog(lam, lam, label="no shrinkage", **REFERENCE)
    for method in [methods] if isinstance(methods, str) else methods:
        shrunk = shrink_eigenvalues(lam, n, p, method=method)
        ax.loglog(lam, shrunk[: len(lam)], ".-", markersize=4, linewidth=0.8, label=method)
    ax.set(xlabel="sample eigenvalue", ylabel="shrunk eigenvalue")
    ax.legend()
    return ax


def by_loss(x: Array, curve: Callable[[LossLike], Array], losses: Losses, ax: Axes) -> None:
    """Draw a curve for each loss, dashed so that those that coincide all show."""
    several = losses if isinstance(losses, Iterable) and not isinstance(losses, str) else [losses]
    for loss in map(find_loss, several):
        style = sum(line.get_color() != REFERENCE["color"] for line in ax.lines)
        ax.plot(
            x,
            curve(loss),
            color=f"C{style}",
            linestyle=DASHES[style % len(DASHES)],
            label=loss.name,
        )
    ax.legend(ncols=2, fontsize="small")


def shrinkers(
    gamma: float = 1.0,
    losses: Losses = ("F1", "O1", "N1", "stein"),
    *,
    lam: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """η* against the sample eigenvalue, by default from just below the bulk edge.

    Parameters
    ----------
    gamma : float
        Aspect ratio, features over degrees of freedom.
    losses : str, callable or iterable of these
        As for `eta_star`. A function is labelled by its name.
    lam : array_like, optional
        The sample eigenvalues at which to draw, over the noise variance.
    ax : matplotlib.axes.Axes, optional
    """
    edge = bulk_edges(gamma)[1]
    ax = _axes(ax)
    x = np.linspace(0.9 * edge, 2.5 * edge, 1000) if lam is None else np.asarray(lam, float)
    ax.plot(x, x, label="no shrinkage", **REFERENCE)
    by_loss(x, lambda loss: eta_star(x, gamma, loss), losses, ax)
    ax.set(xlabel="sample eigenvalue λ", ylabel=f"η*(λ) at γ = {gamma:.3g}")
    return ax


def roc(detector: Detector, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The predicted detection rate against the false-alarm rate, for each signature.

    Parameters
    ----------
    detector : Detector
    label : str, optional
        Its name in the legend. The curves of a batch are numbered after it.
    ax : matplotlib.axes.Axes, optional
    """
    rates, detection = detector.roc()
    ax = _axes(ax)
    ax.semilogx(rates, rates, label="chance", **REFERENCE)
    for index in np.ndindex(detection.shape[:-1]):
        ax.semilogx(
            rates, detection[index], label=" ".join(map(str, [label or "detector", *index]))
        )
    ax.set(xlabel="false-alarm rate", ylabel="detection rate", xlim=(1e-4, 1), ylim=(0, 1.02))
    ax.legend()
    return ax
