"""How kernels are compiled: on first use, without the GIL, and cached where possible."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from shrinkage._kernels.cache import KernelCache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, keeping the order of its arithmetic."""
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """Compile a kernel whose sums may be reordered, so that they vectorise. NaN still counts."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inline(function: Function) -> Function:
    """Let kernels call a function at no cost. It stays an ordinary function for Python."""
    options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(**options)(function))
