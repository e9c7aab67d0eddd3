"""Open what version 0.1.0 pickled, which names classes in modules that have since moved."""

import sys
from types import ModuleType

from shrinkage._linalg.factors import Remarks
from shrinkage._linalg.moments import Moments


def register() -> None:
    for name, stored in {"factors": Remarks, "moments": Moments}.items():
        module = sys.modules[f"shrinkage.{name}"] = ModuleType(f"shrinkage.{name}")
        setattr(module, stored.__name__, stored)
