"""Keep compiled kernels on disk. Whatever goes wrong here costs a compile and nothing more.

Numba's own cache watches only a kernel's file, not the helpers that it inlines, and runs damaged
machine code unchecked. This one uses numba's folders, with one checksummed file a signature.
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
from numba.core import caching, serialize

_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("[!.]*.py"))]
_DIGEST_SIZE = 16


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_SIZE]


_GENERATION = _digest(b"\0".join([numba.__version__.encode(), *_SOURCES])).hex()[:16]


class KernelCache(caching.NullCache):
    """What a numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _numba(self) -> Any:
        """Numba's choice of a writable folder, and its packing. Raises if there is no folder."""
        return caching.CompileResultCacheImpl(self._function)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        closure = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        variant = self._numba.filename_base, signature, closure, codegen.magic_tuple(), sys.version
        name = f"{function.__name__}.{_digest(repr(variant).encode()).hex()}.{_GENERATION}.nbc"
        return Path(self._numba.locator.get_cache_path(), name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum, content = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
            if checksum == _digest(content):
                return self._numba.rebuild(context, pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            # Without source, as in a frozen program, nothing would show that the code is stale.
            if _SOURCES and self._numba.check_cachable(compiled):
                path = self._path(signature, compiled.codegen)
                content = serialize.dumps(self._numba.reduce(compiled))
                path.write_bytes(_digest(content) + content)  # A torn file fails its checksum.
                for other in path.parent.glob("*.nb[ci]"):
                    if _GENERATION not in other.name:
                        other.unlink(missing_ok=True)
