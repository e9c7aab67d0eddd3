"""Eight floats as one value, so that a kernel written like scalar code compiles to SIMD.

LLVM's own vectoriser gives up on short loops and on loops that iterate to convergence, which is
most of this package. Each function here has a numpy body, which says what it means and runs under
``NUMBA_DISABLE_JIT=1``, and the few LLVM instructions that replace it in a kernel. LLVM maps those
to whatever registers the processor has. Arrays must be C-contiguous and are indexed flat.

Adding a complex number makes lanes complex. Arithmetic, `where`, `put` and the functions that
mention them accept those.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from shrinkage._kernels.jit import Array, Function, inline

WIDTH = 8
_ROOT_TWO = math.sqrt(2)
_LOG_TWO = math.log(2)
Lanes = Any  # WIDTH floats, complex numbers or truth values
Emit = Callable[..., Any]  # (builder, *LLVM values) -> an LLVM value; a tuple of two if complex

_FLOAT = ir.DoubleType()
_FLOATS = ir.VectorType(_FLOAT, WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_TRUTHS = ir.VectorType(ir.IntType(1), WIDTH)
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, WIDTH)
_ZEROS = _FLOATS(0.0)
_LANE_NUMBERS = list(range(WIDTH))
# A double holds its exponent, plus a bias, above the bits of its fraction.
_BIAS = _INTEGERS(1023)
_FRACTION_BITS = _INTEGERS(52)


class _Vector(types.Type):
    """Numba's type for each kind of lanes."""


_lanes = _Vector("Lanes")
_complex = _Vector("ComplexLanes")
_mask = _Vector("Mask")
_LAYOUTS = {_lanes: _FLOATS, _complex: ir.ArrayType(_FLOATS, 2), _mask: _TRUTHS}
_widest = object()  # as a result type: complex lanes if any argument is complex


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _LAYOUTS[kind])


def _spread(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    first = builder.insert_element(blank, value, _INDEX(0))
    return builder.shuffle_vector(first, blank, _INDICES(0))


def _lower(emit: Emit) -> Callable[..., Any]:
    """Adapt `emit` to numba: arrays become pointers, and floats become lanes."""

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = []
        for kind, value in zip(signature.args, values, strict=True):
            if isinstance(kind, types.Array):
                value = cgutils.create_struct_proxy(kind)(context, builder, value=value).data
            elif kind == _complex:
                value = tuple(builder.extract_value(value, part) for part in (0, 1))
            elif kind == types.complex128:
                value = tuple(_spread(builder, builder.extract_value(value, k)) for k in (0, 1))
            operands.append(_spread(builder, value) if kind == types.float64 else value)
        result = emit(builder, *operands)
        return cgutils.pack_array(builder, result) if isinstance(result, tuple) else result

    return lowered


def _signature(result: Any, kinds: tuple[Any, ...], number: Any = types.float64) -> Any:
    """A signature that has numba convert each real number to the type `number`."""
    kept = _Vector, types.Array, types.Complex
    given = [kind if isinstance(kind, kept) else number for kind in kinds if kind is not None]
    if result is _widest:
        result = _complex if _complex in given or types.complex128 in given else _lanes
    return result(*given)


def _instruction(result: Any, emit: Emit) -> Callable[[Function], Function]:
    """Compile a function to `emit`. Numbers are indices after an array, and otherwise lanes."""

    def register(function: Function) -> Function:
        def typer(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
            if not isinstance(a, types.Array):
                return _signature(result, (a, b, c, d))
            return _signature(result, (a, b, c, d), types.int64) if a.layout == "C" else None

        type_callable(function)(lambda context: typer)
        lower_builtin(function, types.VarArg(types.Any))(_lower(emit))
        return function

    return register


def _operator(symbol: Any, result: Any, emit: Emit) -> None:
    def typer(a: Any, b: Any) -> Any:
        return _signature(result, (a, b)) if _Vector in (type(a), type(b)) else None

    type_callable(symbol)(lambda context: typer)
    for pair in [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]:
        lower_builtin(symbol, *pair)(_lower(emit))


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), operands)


def _builtin(name: str) -> Emit:
    return lambda builder, *xs: _call(builder, f"llvm.{name}.v{WIDTH}f64", _FLOATS, *xs)


def _parts(z: Any) -> tuple[Any, Any]:
    return z if isinstance(z, tuple) else (z, z if z.type == _TRUTHS else _ZEROS)


def _by_parts(emit: Emit) -> Emit:
    """Extend to complex lanes what treats their real and imaginary parts separately."""

    def extended(builder: Any, *operands: Any) -> Any:
        if tuple not in map(type, operands):
            return emit(builder, *operands)
        return tuple(emit(builder, *parts) for parts in zip(*map(_parts, operands), strict=True))

    return extended


def _fusing(name: str) -> Emit:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


_add = _fusing("fadd")
_subtract = _fusing("fsub")
_multiply = _fusing("fmul")


def _emit_product(builder: Any, a: Any, b: Any) -> Any:
    if not isinstance(a, tuple):
        return _emit_product(builder, b, a) if isinstance(b, tuple) else _multiply(builder, a, b)
    if not isinstance(b, tuple):
        return tuple(_multiply(builder, part, b) for part in a)
    (xu, yu), (xv, yv) = (_emit_product(builder, a, part) for part in b)  # (x + iy)(u + iv)
    return _subtract(builder, xu, yv), _add(builder, xv, yu)


def _emit_quotient(builder: Any, a: Any, b: Any) -> Any:
    """The divisor must be real, or so nearly that the square of its angle is lost in rounding."""
    real, imaginary = _parts(a)
    divisor, tilt = _parts(b)
    ratio = builder.fdiv(real, divisor)
    if isinstance(b, tuple):
        imaginary = _subtract(builder, imaginary, _multiply(builder, ratio, tilt))
    return (ratio, builder.fdiv(imaginary, divisor)) if tuple in (type(a), type(b)) else ratio


_operator(operator.add, _widest, _by_parts(_add))
_operator(operator.sub, _widest, _by_parts(_subtract))
_operator(operator.mul, _widest, _emit_product)
_operator(operator.truediv, _widest, _emit_quotient)
_operator(operator.lt, _mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_operator(operator.le, _mask, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_operator(operator.gt, _mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_operator(operator.ge, _mask, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_operator(operator.and_, _mask, lambda builder, a, b: builder.and_(a, b))
_operator(operator.or_, _mask, lambda builder, a, b: builder.or_(a, b))


@_instruction(_lanes, lambda builder, value: value)
def splat(value: float) -> Lanes:
    return np.full(WIDTH, value, float)


@_instruction(_lanes, lambda builder, x: builder.fadd(x, _FLOATS(_LANE_NUMBERS)))
def count_from(start: float) -> Lanes:
    return start + np.arange(WIDTH, dtype=float)


@_instruction(_lanes, lambda builder, z: _parts(z)[0])
def real(z: Lanes) -> Lanes:
    return np.real(z)


@_instruction(_lanes, lambda builder, z: _parts(z)[1])
def imag(z: Lanes) -> Lanes:
    return np.imag(z)


@_instruction(_widest, lambda builder, z: (z[0], builder.fneg(z[1])) if isinstance(z, tuple) else z)
def conj(z: Lanes) -> Lanes:
    return np.conj(z)


@_instruction(_widest, lambda builder, z, a, b: (a, b) if isinstance(z, tuple) else a)
def like(z: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """a + ib if `z` is complex. Otherwise a, and the compiler drops the work that went into b."""
    return a + 1j * b if np.iscomplexobj(z) else a


@_instruction(_lanes, _builtin("sqrt"))
def sqrt(x: Lanes) -> Lanes:
    return np.sqrt(x)


@_instruction(_lanes, _builtin("fabs"))
def absolute(x: Lanes) -> Lanes:
    return np.abs(x)


@_instruction(_lanes, _builtin("floor"))
def floor(x: Lanes) -> Lanes:
    return np.floor(x)


@_instruction(_lanes, _builtin("copysign"))
def copysign(x: Lanes, sign: Lanes) -> Lanes:
    return np.copysign(x, sign)


@_instruction(_widest, _by_parts(lambda builder, mask, a, b: builder.select(mask, a, b)))
def where(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return np.where(mask, a, b)


@_instruction(_lanes, lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), y, x))
def at_least(x: Lanes, bound: Lanes) -> Lanes:
    return np.where(x < bound, bound, x)


@_instruction(_lanes, lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), y, x))
def at_most(x: Lanes, bound: Lanes) -> Lanes:
    return np.where(x > bound, bound, x)


def _emit_any(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_instruction(types.boolean, _emit_any)
def any_lane(mask: Lanes) -> bool:
    return bool(np.any(mask))


def _emit_total(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fadd.v{WIDTH}f64", _FLOAT, _FLOAT(-0.0), x)


@_instruction(types.float64, _emit_total)
def total(x: Lanes) -> float:
    return float(np.sum(x))


def _address(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), _FLOATS.as_pointer())


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTEGERS(_LANE_NUMBERS), _spread(builder, count))


def _emit_load(builder: Any, data: Any, start: Any, count: Any = None) -> Any:
    address = _address(builder, data, start)
    if count is None:
        return builder.load(address, align=8)
    operands = address, _INDEX(8), _first(builder, count), _ZEROS
    return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _FLOATS, *operands)


@_instruction(_lanes, _emit_load)
def load(array: Array, start: int, count: int = WIDTH) -> Lanes:
    """Read at most `count` values; the other lanes are zero."""
    values = np.zeros(WIDTH)
    count = min(count, WIDTH)
    values[:count] = array.reshape(-1)[start : start + count]
    return values


def _emit_store(builder: Any, data: Any, start: Any, values: Any, count: Any = None) -> Any:
    address = _address(builder, data, start)
    if count is None:
        builder.store(values, address, align=8)
    else:
        operands = values, address, _INDEX(8), _first(builder, count)
        _call(builder, f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), *operands)
    return ir.IntType(8).as_pointer()(None)


@_instruction(types.none, _emit_store)
def store(array: Array, start: int, values: Lanes, count: int = WIDTH) -> None:
    count = min(count, WIDTH)
    array.reshape(-1)[start : start + count] = values[:count]


def _starts(builder: Any, index: Any, value: Any) -> list[Any]:
    """Where the parts of an entry like `value` begin in an array of such entries."""
    parts = 2 if isinstance(value, tuple) else 1
    first = builder.mul(index, index.type(parts * WIDTH))
    return [builder.add(first, index.type(part * WIDTH)) for part in range(parts)]


def _emit_get(builder: Any, data: Any, index: Any, example: Any = None) -> Any:
    parts = tuple(_emit_load(builder, data, start) for start in _starts(builder, index, example))
    return parts if isinstance(example, tuple) else parts[0]


@_instruction(_widest, _emit_get)
def get(array: Array, index: int, example: Lanes = None) -> Lanes:
    """Read from an array of lanes, such as `scratch` makes; complex ones if `example` is."""
    if np.iscomplexobj(example):
        return get(array, 2 * index) + 1j * get(array, 2 * index + 1)
    return load(array, index * WIDTH)


def _emit_put(builder: Any, data: Any, index: Any, value: Any) -> Any:
    for start, part in zip(_starts(builder, index, value), _parts(value), strict=False):
        nothing = _emit_store(builder, data, start, part)
    return nothing


@_instruction(types.none, _emit_put)
def put(array: Array, index: int, value: Lanes) -> None:
    parts = np.r_[value.real, value.imag] if np.iscomplexobj(value) else value
    array.reshape(-1)[index * len(parts) : (index + 1) * len(parts)] = parts


def _emit_gather(builder: Any, data: Any, positions: Any) -> Any:
    positions = builder.fptosi(positions, _INDICES)
    values = _FLOATS(ir.Undefined)
    for lane in map(_INDEX, _LANE_NUMBERS):
        address = builder.gep(data, [builder.extract_element(positions, lane)])
        values = builder.insert_element(values, builder.load(address), lane)
    return values


@_instruction(_lanes, _emit_gather)
def gather(array: Array, positions: Lanes) -> Lanes:
    return array.reshape(-1)[positions.astype(int)]


def _emit_exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTEGERS), _FRACTION_BITS)
    return builder.sitofp(builder.sub(biased, _BIAS), _FLOATS)


@_instruction(_lanes, _emit_exponent)
def _exponent(x: Lanes) -> Lanes:
    return np.frexp(x)[1] - 1.0


def _emit_power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTEGERS), _BIAS)
    return builder.bitcast(builder.shl(biased, _FRACTION_BITS), _FLOATS)


@_instruction(_lanes, _emit_power_of_two)
def _power_of_two(exponent: Lanes) -> Lanes:
    return 2.0**exponent


@inline
def log(x: Lanes) -> Lanes:
    """Natural logarithm, for x within a factor 1e300 of 1.

    With x = m·2ᵉ and m within a factor √2 of 1, log m = 2·artanh z for z = (m − 1)/(m + 1). Ten
    terms of that series are exact to rounding.
    """
    exponent = _exponent(x * _ROOT_TWO)
    mantissa = x * _power_of_two(0.0 - exponent)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    series = splat(0.0)
    for k in range(9, -1, -1):
        series = series * (z * z) + 2.0 / (2 * k + 1)
    return exponent * _LOG_TWO + z * series


@inline
def exp(x: Lanes) -> Lanes:
    """Exponential, for x within ±700: 2ᵉ times the Taylor series of what is left of x."""
    exponent = floor(x * (1 / _LOG_TWO) + 0.5)
    rest = x - exponent * _LOG_TWO
    series = splat(1.0)
    for k in range(13, 0, -1):
        series = series * (rest * (1.0 / k)) + 1.0
    return series * _power_of_two(exponent)


@inline
def scratch(size: int) -> Array:
    """Room for `size` lanes, none of which straddles a cache line."""
    room = np.empty((size + 1) * WIDTH)
    return room[(WIDTH - np.int64(room.ctypes.data) // 8 % WIDTH) :]
