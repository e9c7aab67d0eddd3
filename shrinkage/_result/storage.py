"""The stored form of an estimate, which docs/results.md describes."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import Form
from shrinkage._methods.table import TABLE
from shrinkage._result.stored_labels import decode_labels, encode_labels
from shrinkage._support.atomic import replacing
from shrinkage._support.options import Options

FORMAT = "shrinkage.Covariance"
VERSION = 2
FINDING = "findings."
# What zipfile, numpy and json raise on bytes that are not what was written.
_DAMAGE = (
    *(BadZipFile, EOFError, OSError, RuntimeError, zlib.error),
    *(AttributeError, LookupError, TypeError, ValueError),
)


class _NotReadable(Exception):
    """A file that may be sound, but is not one that this version wrote."""


class Stored(NamedTuple):
    fit: Factors
    options: Options
    labels: Any
    dates: Array | None


def write(path: Path, stored: Stored, notes: tuple[str, ...]) -> None:
    fit = stored.fit
    arrays: dict[str, Any] = {
        name: a for name, a in fit._asdict().items() if isinstance(a, np.ndarray | np.generic)
    }
    arrays |= {FINDING + name: found for name, found in fit.findings.items()}
    header = {
        "format": FORMAT,
        "version": 1 if fit.parents is None else VERSION,  # the oldest that can hold it
        "arrays": list(arrays),
        "options": stored.options._asdict(),
        "labels": encode_labels(stored.labels),
        "dates": None if stored.dates is None else np.datetime_as_string(stored.dates).tolist(),
        "notes": notes,
    }
    # Bytes, since numpy's own text takes four times the room.
    encoded = json.dumps(header).encode()
    with replacing(path) as stream:
        np.savez(stream, **arrays, header=encoded)


def _check(fit: Factors, options: Options) -> None:
    *batch, k, p = fit.vectors.shape
    field = complex if fit.vectors.dtype.kind == "c" else float
    expected: dict[str, tuple[type, list[int]]] = {
        "vectors": (field, [k, p]),
        "values": (float, [k]),
        "floor": (float, []),
        "scales": (float, [p]),
        "mean": (field, [p]),
        "rank": (np.int64, []),
        "n": (float, []),
    }
    if fit.band is not None:
        expected["band"] = field, [p, max(fit.band.shape[-1], 1)]
    if fit.parents is not None or fit.slopes is not None:
        expected |= {"parents": (np.int64, [p]), "slopes": (field, [p])}
    for name, (dtype, inner) in expected.items():
        array: Array = getattr(fit, name)
        if array.dtype != dtype or array.shape != (*batch, *inner):
            raise ValueError(f"{name} has the type {array.dtype} and the shape {array.shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
    if (fit.values < 0).any() or (fit.floor < 0).any() or (fit.scales <= 0).any():
        raise ValueError("a variance is negative")
    forest = Form.of(fit).forest
    if forest:
        if fit.band is not None:
            raise ValueError("it has both a band matrix and links")
        if not np.isin(forest.parents, range(p)).all():
            raise ValueError("a column is linked to one that is not there")
        forest.links()  # refuses a cycle
    if any(found.shape[: fit.n.ndim] != fit.n.shape for found in fit.findings.values()):
        raise ValueError("the findings do not match the batch")
    if options.method not in TABLE:
        raise ValueError(f"the method {options.method!r} is unknown")


def _contents(archive: Any) -> Stored:
    header = json.loads(archive["header"].item()) if "header" in archive else {}
    if header.get("format") != FORMAT:
        raise _NotReadable("was not written by Covariance.save, or is damaged: it lacks the header")
    version = header["version"]
    if version > VERSION:
        raise _NotReadable(
            f"has version {version} of the format, which is newer than this library's "
            f"({VERSION}); upgrade shrinkage to open it"
        )
    arrays = {name: archive[name] for name in header["arrays"]}
    found = {n.removeprefix(FINDING): arrays.pop(n) for n in list(arrays) if n.startswith(FINDING)}
    fit = Factors(**arrays, findings=found)
    options = Options(**header["options"])
    _check(fit, options)
    labels = decode_labels(header["labels"])
    p = fit.p
    if labels is not None and len(labels) != p:
        raise ValueError(f"it has {len(labels)} labels for {p} features")
    dates = header.get("dates")
    if dates is not None:
        dates = np.array(dates, "datetime64[us]")
        if dates.shape != fit.floor.shape[-1:]:
            raise ValueError(f"it has {len(dates)} dates for a batch of shape {fit.floor.shape}")
    return Stored(fit, options, labels, dates)


def read(path: Path) -> Stored:
    with path.open("rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                return _contents(archive)
        except _NotReadable as error:
            raise ValueError(f"{path} {error}") from None
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is damaged, or was not written by Covariance.save: {error}"
            ) from error
