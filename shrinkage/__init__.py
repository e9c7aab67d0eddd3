"""Covariance matrices from few observations, by shrinking the sample eigenvalues."""

from importlib import import_module
from types import ModuleType

from shrinkage import _migration
from shrinkage._methods.table import METHODS
from shrinkage._spiked.asymptotics import (
    asymptotic_loss,
    asymptotic_shift,
    asymptotic_slope,
    optimal_loss,
    percent_improvement,
)
from shrinkage._spiked.losses import LOSSES
from shrinkage._spiked.maps import bulk_edges, cosine, ell, sample_eigenvalue, sine
from shrinkage._spiked.matrix_losses import matrix_loss
from shrinkage._spiked.shrinkers import eta_star
from shrinkage._support.inputs import ShrinkageWarning
from shrinkage._support.weights import exponential_weights
from shrinkage.comparison import Comparison, compare
from shrinkage.covariance import Covariance, load
from shrinkage.denoising import Denoised, denoise
from shrinkage.detection import Detector, fit_detector
from shrinkage.discriminant import Discriminant, fit_lda
from shrinkage.eigenvalues import shrink_eigenvalues
from shrinkage.estimation import estimate, shrink
from shrinkage.forecasting import forecast
from shrinkage.gls import GLSFit, fit_gls
from shrinkage.inference import Spikes, spikes
from shrinkage.streaming import Accumulator
from shrinkage.unit_gain import MinimumVariance, minimum_variance

__all__ = [
    "LOSSES",
    "METHODS",
    "Accumulator",
    "Comparison",
    "Covariance",
    "Denoised",
    "Detector",
    "Discriminant",
    "GLSFit",
    "MinimumVariance",
    "ShrinkageWarning",
    "Spikes",
    "asymptotic_loss",
    "asymptotic_shift",
    "asymptotic_slope",
    "bulk_edges",
    "compare",
    "cosine",
    "denoise",
    "ell",
    "estimate",
    "eta_star",
    "exponential_weights",
    "fit_detector",
    "fit_gls",
    "fit_lda",
    "forecast",
    "load",
    "matrix_loss",
    "minimum_variance",
    "optimal_loss",
    "percent_improvement",
    "sample_eigenvalue",
    "shrink",
    "shrink_eigenvalues",
    "sine",
    "spikes",
]
__version__ = "0.4.0"

_migration.register()


def __getattr__(name: str) -> ModuleType:
    """Import an adapter, and with it its optional dependency, on first use."""
    if name in ("sklearn", "skfolio", "mne", "pyriemann", "dask", "plot"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
