"""The checked options of one estimate."""

from typing import Any, NamedTuple

from shrinkage._support.inputs import one_of, positive_number, whole_number

KERNEL_METHODS = ("semicircle", "epanechnikov", "qis")
METHODS = ("loo", "spiked", *KERNEL_METHODS, "linear", "sample")


class Options(NamedTuple):
    method: str
    loss: str | None = None
    noise: float | None = None
    rank: int | None = None
    floor: float | None = None
    scale: bool | None = None
    rows: str = "auto"
    outliers: str = "auto"
    null_space: str = "fill"
    assume_centered: bool = False


_DEFAULTS = Options._field_defaults
_SPIKED = ("loss", "noise", "rank")
_OWNERS = {
    **dict.fromkeys(_SPIKED, "spiked"),
    **dict.fromkeys(["scale", "rows", "outliers"], "loo"),
    "floor": "semicircle",
}
_CHOICES = {
    "rows": ("auto", "independent", "serial"),
    "outliers": ("auto", "keep"),
    "null_space": ("fill", "empty"),
}


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES:
        return one_of(value, name, _CHOICES[name])
    if name in ("noise", "floor"):
        return positive_number(value, name)
    if name == "rank":
        return whole_number(value, name, 0)
    if name == "loss":
        return value
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def checked_options(method: str, **given: Any) -> Options:
    """Resolve "auto", and refuse an option that the method would ignore."""
    method = one_of(method, "method", ("auto", *METHODS))
    if method == "auto":
        spiked = any(given.get(name) is not None for name in _SPIKED)
        method = "spiked" if spiked else "loo"
    changed = {}
    for name, value in given.items():
        if name not in _DEFAULTS:
            raise TypeError(f"unknown option {name!r}; the options here are {', '.join(_DEFAULTS)}")
        default = _DEFAULTS[name]
        if value is default or (isinstance(value, str) and value == default):
            continue
        changed[name] = _checked(name, value)
        if _OWNERS.get(name, method) != method:
            raise ValueError(f"{name}= applies to method={_OWNERS[name]!r}, not to {method!r}")
    return Options(method, **changed)
