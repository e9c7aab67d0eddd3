import inspect
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import shrinkage

ROOT = Path(__file__).parents[1]


def run(code, cwd=ROOT, **environment):
    environment = {**{k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}, **environment}
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=environment, text=True, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_the_core_needs_no_extra_and_a_missing_one_is_explained():
    code = """
import sys
sys.modules.update(dict.fromkeys("sklearn skfolio pandas dask matplotlib polars mne".split()))
import shrinkage
print(shrinkage.estimate([[1, 2], [3, 5], [4, 4]]).shape)
for extra in ("sklearn", "skfolio", "dask", "plot", "mne"):
    try:
        getattr(shrinkage, extra)
    except ImportError as error:
        print(f'pip install ".[{extra}]"' in str(error))
"""
    assert run(code).splitlines() == ["(2, 2)", *["True"] * 5]


def test_the_kernels_mean_the_same_in_plain_python():
    code = """
import numpy as np, shrinkage as sh
np.seterr(all="ignore")
X = np.random.default_rng(0).normal(size=(6, 30, 5)) * [1, 1, 2, 3, 9]
print(*[sh.estimate(X, method=method).matrix.sum() for method in sh.METHODS])
print(sh.denoise(X).data.std(), sh.denoise(X + 1j * X[::-1]).data.std())
print(*[sh.eta_star(7.0, 0.5, loss, via=via) for loss in sh.LOSSES for via in ("auto", "golden")])
"""
    compiled, plain = (list(map(float, run(code, NUMBA_DISABLE_JIT=flag).split())) for flag in "01")
    assert compiled == pytest.approx(plain, rel=1e-6)


def public_callables():
    """Those of every public module, and the methods and properties of their classes."""
    names = [module.name for module in pkgutil.iter_modules(shrinkage.__path__)]
    modules = [import_module(f"shrinkage.{name}") for name in names if name[0] != "_"]
    for module in (shrinkage, *modules):
        for name, member in inspect.getmembers(module, callable):
            is_offered = module is shrinkage or member.__module__ == module.__name__
            if name[0] == "_" or not is_offered:
                continue
            yield member
            for inner, method in inspect.getmembers(member) if inspect.isclass(member) else ():
                if inner[0] != "_" or inner.endswith("__"):
                    yield getattr(method, "fget", None) or getattr(method, "func", method)


def test_no_public_signature_spells_out_arraylike():
    signatures = {
        f"{member.__module__}.{member.__qualname__}": str(inspect.signature(member))
        for member in public_callables()
        if inspect.isfunction(member) and member.__module__.startswith("shrinkage")
    }
    assert "ArrayLike" in signatures["shrinkage.estimation.estimate"]
    assert "ArrayLike" in signatures["shrinkage.sklearn._lda.ShrinkageLDA.fit"]
    assert [name for name, text in signatures.items() if "_SupportsArray" in text] == []
