"""Explain a missing optional dependency."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wrap the imports that the optional `extra` provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs the "{extra}" extra ({error}); install it with pip install ".[{extra}]" '
            f'in a clone, or pip install "shrinkage[{extra}]" once shrinkage itself is installed',
            name=error.name,
        ) from error
