"""Issue the package's warnings."""

import warnings
from pathlib import Path
from sys import _getframe

from shrinkage._support.inputs import ShrinkageWarning

_PACKAGE = str(Path(__file__).parents[1])


def warn(message: str) -> None:
    """Warn at the user's own line, however deep the call."""
    level = 1
    frame = _getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level += 1
        frame = frame.f_back
    warnings.warn(message, ShrinkageWarning, stacklevel=level)
