"""All use of numba's private parts. They only save time: `jit.py` can do without this module.

The cache turns any error into a compile. The two shortcuts could fail less politely, so they are
taken only with the versions of numba on which `tests/kernels/test_internals.py` has passed.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, codegen, compiler, serialize
from numba.core.runtime import rtsys

TESTED = numba.version_info.short <= (0, 68)

_DIGEST_SIZE = 16


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_SIZE]


# Read at import, so that code that is edited later is not taken for the code that is running.
_SOURCES = {path: path.read_bytes() for path in sorted(Path(__file__).parent.rglob("[!._]*.py"))}
_VERSION = _digest(b"\0".join([numba.__version__.encode(), *_SOURCES.values()])).hex()[:16]


class KernelCache(caching.NullCache):
    """What a dispatcher asks before it compiles. Whatever goes wrong costs only a compile.

    Numba's own cache watches only a kernel's file, not the helpers that it inlines, and runs
    damaged machine code unchecked. This one uses numba's folders, with a checksum in each file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _numba(self) -> Any:
        """Numba's choice of a writable folder, and its packing. Raises if there is no folder."""
        return caching.CompileResultCacheImpl(self._function)

    def _path(self, signature: Any, target: Any) -> Path:
        function = self._function
        if Path(function.__code__.co_filename) not in _SOURCES:  # as in a frozen program
            raise LookupError("without the source, stale code would not show")
        closure = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        variant = self._numba.filename_base, signature, closure, target.magic_tuple(), sys.version
        name = f"{function.__name__}.{_digest(repr(variant).encode()).hex()}.{_VERSION}.nbc"
        return Path(self._numba.locator.get_cache_path(), name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum = stored[:_DIGEST_SIZE]
            content = stored[_DIGEST_SIZE:]
            if checksum == _digest(content):
                # Compiled code needs numba's runtime, but not the slow import of its compiler.
                rtsys.initialize(context) if TESTED else context.refresh()
                return self._numba.rebuild(context, pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._numba.check_cachable(compiled):
                path = self._path(signature, compiled.codegen)
                content = serialize.dumps(self._numba.reduce(compiled))
                path.write_bytes(_digest(content) + content)  # A torn file fails its checksum.
                for other in path.parent.glob("*.nb[ci]"):
                    if _VERSION not in other.name:
                        other.unlink(missing_ok=True)


def keep_on_disk(dispatcher: Any) -> None:
    dispatcher._cache = KernelCache(dispatcher.py_func)


class _Unfinished(codegen.JITCodeLibrary):
    """LLVM code that is only ever linked into a kernel, which is then optimised as a whole."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(compiler.Compiler):
    """Numba would optimise each helper and make machine code of it, which no one ever runs."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        state.library = _Unfinished(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = True
        result = super().compile_extra(function)
        key = object().__sizeof__  # Numba finds a helper by its entry point, any unique builtin.
        state.targetctx.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)
