"""Names that have moved to `_gaps/`."""

from shrinkage._gaps.checks import warn_if_apart
from shrinkage._gaps.imputation import fit_once

__all__ = ["fit_once", "warn_if_apart"]
