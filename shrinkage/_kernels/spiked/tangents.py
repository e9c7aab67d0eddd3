"""Real functions that carry a derivative along in the imaginary part.

Give one of them x + ih, with h tiny, and it returns f(x) + ih·f′(x), as arithmetic does by itself:
the complex step of Squire and Trapp (1998). Give it a float and it is the ordinary function.
"""

import math
from typing import Any

from shrinkage._kernels.jit import inline

Tangent = Any  # a float, or a float with a tiny imaginary part


@inline
def _chain(x: Tangent, value: float, run: float) -> Tangent:
    """`value`, with the tangent of x over `run`."""
    return value + (x - x.real) * (1 / run if 1e-300 < abs(run) < math.inf else 0.0)


@inline
def absolute(x: Tangent) -> Tangent:
    return -x if x.real < 0 else x


@inline
def sqrt(x: Tangent) -> Tangent:
    root = math.sqrt(max(x.real, 0.0))
    return _chain(x, root, 2 * root)


@inline
def log(x: Tangent) -> Tangent:
    return _chain(x, math.log(x.real), x.real)


@inline
def log1p(x: Tangent) -> Tangent:
    return _chain(x, math.log1p(x.real), 1 + x.real)


@inline
def hypot(x: Tangent, y: Tangent) -> Tangent:
    size = math.hypot(x.real, y.real)
    over = 1 / size if size > 1e-300 else 0.0
    return size + (x - x.real) * (x.real * over) + (y - y.real) * (y.real * over)
