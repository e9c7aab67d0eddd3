"""Open what versions 0.1.0 and 0.2.0 pickled, which names private classes and modules."""

import inspect
import pkgutil
import sys
from collections import namedtuple
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.factors import OUTLIERS, Factors
from shrinkage._support.options import Options
from shrinkage._tables.arrow import Names
from shrinkage._tables.dates import date_span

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


def _upgrade_estimate(factors: State, options: State) -> tuple[State, State]:
    if "remarks" not in factors:
        return factors, options
    batch = factors["n"].shape
    remarks = [item or Remarks() for item in factors.pop("remarks").flat]
    most = max((len(item.outliers) for item in remarks), default=0)
    listed = np.zeros((len(remarks), most), int)
    for places, item in zip(listed, remarks, strict=True):
        places[: len(item.outliers)] = np.add(item.outliers, 1)
    factors["findings"] = {
        "serial": factors.pop("serial"),
        "repeats": np.array([item.repeats for item in remarks], int).reshape(batch),
        "dropped": np.array([item.incomplete for item in remarks], int).reshape(batch),
        OUTLIERS: listed.reshape(*batch, most),
    }
    return factors, {**options, "outliers": "drop"} if listed.size else options


def _restore_estimate(factors: State, options: State, labels: Any) -> Any:
    factors, options = _upgrade_estimate(factors, options)
    covariance = pkgutil.resolve_name("shrinkage:Covariance")
    return covariance(Factors(**factors), Options(**options), labels)


def _upgrade_moments(old: Moments) -> State:
    parts = 1
    weight = float(old.rows)
    scatter = old.scatter
    # Steps at longer lags were not kept, so they are taken to be those of AR(1) columns.
    correlation = 1 - old.steps / np.maximum(2 * scatter.diagonal().real, TINY)
    variogram = 2 * (1 - correlation) * (correlation ** np.arange(3)[:, None]).cumsum(0)
    if old.pseudo is not None:
        parts = 2
        scatter = scatter.conj()
        rows = np.stack([scatter + old.pseudo, 1j * (scatter - old.pseudo)], axis=1)
        scatter = rows.view(float).reshape(2 * len(rows), -1) / 2
    steps = variogram.repeat(parts, axis=1) * scatter.diagonal()
    ends = np.c_[old.ends.astype(old.scatter.dtype).view(float), np.ones(2)]
    return {
        "weight": weight,
        "squared_weight": weight,
        "mean": old.mean.view(float),
        "scatter": scatter,
        "third": old.third.view(float),
        "fourth": old.fourth,
        "steps": np.c_[steps, np.full(3, old.rows - 1.0)],
        "head": ends[:1],
        "tail": ends[1:],
        "rounding": old.rounding,
        "parts": parts,
    }


def upgrade_stream(state: State) -> State:
    if "half_life" in state:
        pandas = sys.modules.get("pandas")
        dates = state["_dates"]
        if dates and pandas:  # It held pandas' own types.
            return {**state, "_dates": date_span(pandas.Series(0.0, list(dates)))}
        return state
    old = state["_moments"]
    added = {"half_life": None, "_dates": None, "rows": old.rows if old else 0}
    return {**state, **added, "_moments": old and _upgrade_moments(old)}


def _upgrade_distribution(old: Any, classes: dict[str, type]) -> Any:
    """Today's class for a stand-in of 0.2.0. Only names have changed, not the order of fields."""
    name = type(old).__name__.replace("Sizes", "Distances")
    if name not in classes:
        return old
    if not isinstance(old, tuple):
        old = old.tangent, old.sizes, old.parts, old.several, old.gain
    return classes[name](*(_upgrade_distribution(field, classes) for field in old))


def upgrade_detector(state: State, classes: dict[str, type]) -> State:
    if "kind" in state:
        distribution = _upgrade_distribution(state.pop("_law"), classes)
        return {**state, "_distribution": distribution}
    # The detectors of 0.1.0 were linear, with Student's t distribution for the statistic itself.
    each = (..., slice(None) if state["_several"] else 0)
    signed = state["phase"] == "known"
    student = classes["Student"](state["_spread"][each], state.pop("_freedom")[each], signed)
    return {**state, "kind": "linear", "_distribution": student, "_held_out": None, "_index": None}


def upgrade_parameters(estimator: type, state: State) -> State:
    """Give a scikit-learn estimator the parameters added since, at their defaults."""
    parameters = inspect.signature(estimator).parameters
    return {**{name: parameter.default for name, parameter in parameters.items()}, **state}


# What to use for each (module, name) in an old pickle, once the package no longer has it. A named
# tuple needs one with the old fields; a dataclass needs any class, and gets them as attributes.
STAND_INS: dict[tuple[str, str], Any] = {
    ("factors", "Remarks"): Remarks,
    ("moments", "Moments"): Moments,
    ("covariance", "_restore"): _restore_estimate,
    ("_support.arrow", "Names"): Names,
    ("_held_out.sizes", "ChiSquare"): namedtuple("ChiSquare", "p parts"),
    ("_held_out.sizes", "Sizes"): namedtuple("Sizes", "levels rates start share power excess n"),
    ("_held_out.laws", "Student"): namedtuple("Student", "spread freedom signed"),
    ("_held_out.laws", "Wider"): namedtuple("Wider", "steady drifting serial"),
    ("_held_out.laws", "Linear"): type("Linear", (), {}),
    ("_held_out.laws", "Ace"): type("Ace", (), {}),
}


def register() -> None:
    """Put each stand-in where pickle will look for it, unless the name is still in use there."""
    for (place, name), stand_in in STAND_INS.items():
        path = f"shrinkage.{place}"
        try:
            module = import_module(path)
        except ModuleNotFoundError:
            module = sys.modules[path] = ModuleType(path)
        vars(module).setdefault(name, stand_in)
