"""Open what version 0.1.0 pickled."""

import inspect
import sys
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array

State = dict[str, Any]


class Remarks(NamedTuple):
    repeats: int = 0
    outliers: tuple[int, ...] = ()
    incomplete: int = 0


class Moments(NamedTuple):
    rows: int
    mean: Array
    scatter: Array
    pseudo: Array | None  # Σ ddᵀ, for complex rows
    third: Array
    fourth: float
    steps: Array  # at lag 1
    ends: Array  # the first and the last row
    rounding: float


def register() -> None:
    """Provide the modules in which those pickles look for the two classes above."""
    for name, stored in {"factors": Remarks, "moments": Moments}.items():
        module = sys.modules[f"shrinkage.{name}"] = ModuleType(f"shrinkage.{name}")
        setattr(module, stored.__name__, stored)


def upgrade_estimate(factors: State, options: State) -> tuple[State, State]:
    if "remarks" not in factors:
        return factors, options
    batch, serial = factors["n"].shape, factors.pop("serial")
    repeats, outliers, dropped = (
        [getattr(item or Remarks(), name) for item in factors["remarks"].flat]
        for name in Remarks._fields
    )
    gross = np.zeros((len(outliers), max(map(len, outliers), default=0)), int)
    for places, rows in zip(gross, outliers, strict=True):
        places[: len(rows)] = np.add(rows, 1)
    del factors["remarks"]
    factors["findings"] = {
        "serial": serial,
        "repeats": np.array(repeats, int).reshape(batch),
        "dropped": np.array(dropped, int).reshape(batch),
        "gross": gross.reshape(*batch, gross.shape[1]),
    }
    return factors, {**options, "outliers": "drop"} if gross.size else options


def _upgrade_moments(old: Moments) -> State:
    parts, scatter = 1 + (old.pseudo is not None), old.scatter
    # Steps at longer lags were not kept, so they are taken to be those of AR(1) columns.
    correlation = 1 - old.steps / np.maximum(2 * scatter.diagonal().real, 1e-300)
    steps = old.steps * (correlation ** np.arange(3)[:, None]).cumsum(0)
    if old.pseudo is not None:
        rows = np.stack([scatter.conj() + old.pseudo, 1j * (scatter.conj() - old.pseudo)], axis=1)
        scatter = rows.view(float).reshape(2 * len(rows), -1) / 2
    ends = np.c_[old.ends.astype(old.scatter.dtype).view(float), np.ones(2)]
    return {
        "weight": float(old.rows),
        "squared_weight": float(old.rows),
        "mean": old.mean.view(float),
        "scatter": scatter,
        "third": old.third.view(float),
        "fourth": old.fourth,
        "steps": np.c_[steps.repeat(parts, axis=1) / parts, np.full(3, old.rows - 1.0)],
        "head": ends[:1],
        "tail": ends[1:],
        "rounding": old.rounding,
        "parts": parts,
    }


def upgrade_stream(state: State) -> State:
    if "half_life" in state:
        return state
    old = state["_moments"]
    added = {"half_life": None, "_dates": None, "rows": old.rows if old else 0}
    return {**state, **added, "_moments": old and _upgrade_moments(old)}


def upgrade_detector(state: State, student: type) -> State:
    """Those detectors were linear, and had Student's law for the statistic itself."""
    if "kind" in state:
        return state
    each = (..., slice(None) if state["_several"] else 0)
    law = student(state["_spread"][each], state.pop("_freedom")[each], state["phase"] == "known")
    return {**state, "kind": "linear", "_law": law, "_held_out": None, "_index": None}


def upgrade_parameters(estimator: type, state: State) -> State:
    """Give a scikit-learn estimator the parameters added since, at their defaults."""
    parameters = inspect.signature(estimator).parameters
    return {**{name: parameter.default for name, parameter in parameters.items()}, **state}
