"""Covariance matrices from few observations, by shrinking the sample eigenvalues."""

from importlib import import_module
from types import ModuleType

from shrinkage.comparison import Comparison, compare
from shrinkage.covariance import Covariance
from shrinkage.detection import Detector, fit_detector
from shrinkage.discriminant import Discriminant, fit_lda
from shrinkage.estimation import ShrinkageWarning, estimate, shrink, shrink_eigenvalues
from shrinkage.options import METHODS
from shrinkage.spiked.asymptotics import (
    asymptotic_loss,
    asymptotic_shift,
    asymptotic_slope,
    optimal_loss,
    percent_improvement,
)
from shrinkage.spiked.losses import LOSSES
from shrinkage.spiked.maps import bulk_edges, cosine, ell, sample_eigenvalue, sine
from shrinkage.spiked.matrix_losses import matrix_loss
from shrinkage.spiked.shrinkers import eta_star
from shrinkage.streaming import Accumulator
from shrinkage.weights import exponential_weights

__all__ = [
    "LOSSES",
    "METHODS",
    "Accumulator",
    "Comparison",
    "Covariance",
    "Detector",
    "Discriminant",
    "ShrinkageWarning",
    "asymptotic_loss",
    "asymptotic_shift",
    "asymptotic_slope",
    "bulk_edges",
    "compare",
    "cosine",
    "ell",
    "estimate",
    "eta_star",
    "exponential_weights",
    "fit_detector",
    "fit_lda",
    "matrix_loss",
    "optimal_loss",
    "percent_improvement",
    "sample_eigenvalue",
    "shrink",
    "shrink_eigenvalues",
    "sine",
]
__version__ = "0.1.0"


def __getattr__(name: str) -> ModuleType:
    """Import an adapter, and with it its optional dependency, on first use."""
    if name in ("sklearn", "skfolio", "dask", "plot"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
