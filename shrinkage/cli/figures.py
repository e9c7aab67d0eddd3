"""Redraw Figures 1–4 of Donoho, Gavish and Johnstone, and write their Tables 3–7."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shrinkage import (
    LOSSES,
    asymptotic_shift,
    asymptotic_slope,
    eta_star,
    percent_improvement,
    plot,
)
from shrinkage._spiked.losses import find_loss
from shrinkage._spiked.named import NAMED
from shrinkage._support.atomic import replacing
from shrinkage._support.extras import needs
from shrinkage.cli.writing import write_rows

with needs("plot"):
    from matplotlib.figure import Figure

FAMILIES = {
    "Frobenius": "Frobenius norm",
    "operator": "Operator norm",
    "nuclear": "Nuclear norm",
    None: "Statistical discrepancies",
}
GAMMAS = (0.1, 0.25, 0.5, 1, 2)


def _shrinkers(top: float) -> Callable[[list[str], Any], object]:
    return lambda losses, ax: plot.shrinkers(1, losses, lam=np.linspace(3.7, top, 2000), ax=ax)


def _slopes(losses: list[str], ax: Any) -> None:
    gamma = np.linspace(0.001, 1, 200)
    plot.by_loss(gamma, lambda loss: asymptotic_slope(gamma, loss), losses, ax)
    ax.set(xlabel="γ", ylabel="limit of η*(λ)/λ", ylim=(-0.05, 1.05))


def _improvements(losses: list[str], ax: Any) -> None:
    ell = np.geomspace(2.001, 100, 400)
    plot.by_loss(ell, lambda loss: percent_improvement(ell, 1, loss), losses, ax)
    ax.set(xlabel="spike ℓ", ylabel="percent improvement", xscale="log", ylim=(0, 102))


FIGURES = {
    "Optimal shrinkers": _shrinkers(10),
    "Optimal shrinkers, wider range": _shrinkers(100),
    "Asymptotic slopes": _slopes,
    "Improvement over hard thresholding at γ = 1": _improvements,
}


def _figure(title: str, losses: list[str]) -> Figure:
    by_norm = {
        name: [x for x in losses if NAMED[x].norm == norm] for norm, name in FAMILIES.items()
    }
    families = {name: own for name, own in by_norm.items() if own}
    columns = min(len(families), 2)
    rows = (len(families) + 1) // 2
    figure = Figure((6 * columns, 4.2 * rows), layout="constrained")
    figure.suptitle(title)
    for place, (name, own) in enumerate(families.items(), 1):
        ax = figure.add_subplot(rows, columns, place, title=name)
        FIGURES[title](own, ax)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return figure


def _tables(losses: list[str]) -> Iterator[tuple[list[str], list[list[Any]]]]:
    shifts = {x: asymptotic_shift(1, x) for x in losses}
    shifted = {x: shift for x, shift in shifts.items() if np.isfinite(shift)}
    yield (
        [f"slope at gamma = {g}" for g in GAMMAS],
        [[x, *asymptotic_slope(GAMMAS, x)] for x in losses],
    )
    yield (
        ["slope at gamma = 1", "eta/lambda at lambda = 100"],
        [[x, asymptotic_slope(1, x), eta_star(100, 1, x) / 100] for x in losses],
    )
    yield (
        ["shift / gamma", "bias / gamma"],
        [[x, shift, 1 + shift] for x, shift in shifted.items()],
    )
    yield (
        ["shift at gamma = 1", "eta - lambda at lambda = 100"],
        [[x, shifts[x], eta_star(100, 1, x) - 100] for x in shifted],
    )
    yield (
        ["limit of percent improvement at gamma = 1", "at ell = 100"],
        [[x, *percent_improvement([np.inf, 100], 1, x).round(2)] for x in losses],
    )


def figures(arguments: Namespace) -> None:
    names = [name for word in arguments.losses or LOSSES for name in word.split(",")]
    losses = list(dict.fromkeys(find_loss(name).name for name in names))
    arguments.out.mkdir(parents=True, exist_ok=True)
    kind = arguments.format
    for number, title in enumerate(FIGURES, 1):
        with replacing(arguments.out / f"figure{number}.{kind}") as stream:
            _figure(title, losses).savefig(stream, format=kind, dpi=110)
    for number, (header, rows) in enumerate(_tables(losses), 3):
        body = [[name, *(f"{value:.6g}" for value in values)] for name, *values in rows]
        write_rows([["loss", *header], *body], arguments.out / f"table{number}.csv")
    print(f"wrote figure1.{kind} to figure4.{kind} and table3.csv to table7.csv in {arguments.out}")
