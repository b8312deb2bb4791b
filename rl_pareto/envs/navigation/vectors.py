"""A numba type of four floats in one SIMD register, and how the engine's functions are compiled.

A `Vec` is either a point or direction in space (the fourth float is 0), a quaternion (x, y, z, w),
or one quantity of four objects at once. It supports + - * /, with floats too, `abs` and indexing;
`a < b` gives ones and zeros. LLVM maps it onto whatever the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vec = Any
Axes = tuple[Vec, Vec, Vec]
"""A rotation, as the directions of the rotated x, y and z."""

# Nothing here allocates, so reference counts (_nrt) would only cost time.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
cached: Callable[[Callable], Any] = njit(cache=True, **_OPTIONS)
"""For functions that Python calls. They can still see a NaN."""

INLINED: Any = _OPTIONS | {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "fastmath": {"nnan", "ninf", "nsz", "arcp", "contract"},
}
compiled: Callable[[Callable], Any] = njit(**INLINED)
"""For the rest. Left as calls, they would round differently when loaded from the cache than in the
process that compiled them, which links its own copies, and a resumed run would not be the same."""

_DOUBLES = ir.VectorType(ir.DoubleType(), 4)
_INDEX = ir.IntType(32)


class _VecType(types.Type):
    pass


_VEC = _VecType("Vec")


@register_model(_VecType)
class _VecModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def _pack(builder: Any, values: list) -> Any:
    packed = _DOUBLES([0.0] * 4)
    for lane, value in enumerate(values):
        packed = builder.insert_element(packed, value, _INDEX(lane))
    return packed


def _elementwise(function: Any, arity: int, emit: Callable) -> None:
    """Define `function` on vectors, and on numbers beside them, by the LLVM code it emits."""

    def result(*args: Any) -> Any:
        return _VEC if _VEC in args else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            arg
            if kind == _VEC
            else _pack(builder, [context.cast(builder, arg, kind, types.float64)] * 4)
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    if arity == 1:
        type_callable(function)(lambda _: lambda a: result(a))
        lower_builtin(function, _VecType)(lower)
    else:
        type_callable(function)(lambda _: lambda a, b: result(a, b))
        for kinds in (_VecType, _VecType), (_VecType, types.Number), (types.Number, _VecType):
            lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v4f64")
        return builder.call(function, [value])

    return emit


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def roots(a: Vec) -> Vec:
    """The square root of each float."""


def least(a: Vec, b: Vec) -> Vec:
    """The smaller of each pair of floats."""


def most(a: Vec, b: Vec) -> Vec:
    """The larger of each pair of floats."""


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in "", "i":
        _elementwise(getattr(operator, _prefix + _name), 2, getattr(ir.IRBuilder, _emit))
_elementwise(operator.neg, 1, lambda builder, a: builder.fsub(_DOUBLES([0.0] * 4), a))
_elementwise(abs, 1, _llvm("fabs"))
_elementwise(roots, 1, _llvm("sqrt"))
_elementwise(least, 2, lambda builder, a, b: _if_less(builder, a, b, a, b))
_elementwise(most, 2, lambda builder, a, b: _if_less(builder, b, a, a, b))
_elementwise(
    operator.lt,
    2,
    lambda builder, a, b: _if_less(builder, a, b, _DOUBLES([1.0] * 4), _DOUBLES([0.0] * 4)),
)

type_callable(operator.getitem)(lambda _: lambda a, i: types.float64 if a == _VEC else None)
lower_builtin(operator.getitem, _VecType, types.Integer)(
    lambda context, builder, signature, args: builder.extract_element(*args)
)


def _primitive(define: Callable) -> Any:
    return intrinsic(define)


@_primitive
def vec4(_: Any, x: Any, y: Any, z: Any, w: Any) -> Any:
    return _VEC(*[types.float64] * 4), lambda _, builder, __, args: _pack(builder, args)


@_primitive
def vec(_: Any, x: Any, y: Any, z: Any) -> Any:
    return _VEC(*[types.float64] * 3), lambda _, builder, __, args: _pack(builder, args)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    index = cgutils.unpack_tuple(builder, args[1]) if kind.ndim > 2 else [args[1]]
    index.append(context.get_constant(types.intp, 0))
    first = cgutils.get_item_pointer(context, builder, kind, array, index[: kind.ndim])
    return builder.bitcast(first, _DOUBLES.as_pointer())


def _index_type(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim - 1) if array.ndim > 2 else types.intp


@_primitive
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` of a [..., 4] array, or `array[index : index + 4]` of a flat one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _VEC(array, _index_type(array)), emit


@_primitive
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write where `load` reads."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, _index_type(array), _VEC), emit


@_primitive
def negatives(_: Any, a: Any) -> Any:
    """An integer whose bit i is set where `a[i] < 0`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_ordered("<", args[0], _DOUBLES([0.0] * 4))
        return builder.zext(builder.bitcast(flags, ir.IntType(4)), ir.IntType(64))

    return types.int64(_VEC), emit


@_primitive
def totals(_: Any, a: Any, b: Any, c: Any) -> Any:
    """The sums of three vectors' floats, as one direction."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(p: Any, q: Any, *picks: list[int]) -> Any:
            return builder.fadd(
                *(builder.shuffle_vector(p, q, ir.VectorType(_INDEX, 4)(pick)) for pick in picks)
            )

        neighbours = [0, 4, 2, 6], [1, 5, 3, 7]
        first = fold(args[0], args[1], *neighbours)
        second = fold(args[2], _DOUBLES([0.0] * 4), *neighbours)
        return fold(first, second, [0, 1, 6, 7], [2, 3, 4, 5])

    return _VEC(_VEC, _VEC, _VEC), emit


@compiled
def spread(value: float) -> Vec:
    return vec4(value, value, value, value)


@compiled
def total(a: Vec) -> float:
    return (a[0] + a[2]) + (a[1] + a[3])


@compiled
def dot(a: Vec, b: Vec) -> float:
    product = a * b
    return product[0] + product[1] + product[2]


@compiled
def cross(a: Vec, b: Vec) -> Vec:
    turned = a * vec4(b[1], b[2], b[0], b[3]) - vec4(a[1], a[2], a[0], a[3]) * b
    return vec(turned[1], turned[2], turned[0])


@compiled
def unit(a: Vec) -> Vec:
    return a * (1.0 / math.sqrt(max(dot(a, a), 1e-100)))


@compiled
def signs(a: Vec) -> Vec:
    """-1 where negative, otherwise 1."""
    return 1.0 - 2.0 * (a < 0.0)


@compiled
def to_world(axes: Axes, a: Vec) -> Vec:
    return axes[0] * a[0] + axes[1] * a[1] + axes[2] * a[2]


@compiled
def to_local(axes: Axes, a: Vec) -> Vec:
    return totals(axes[0] * a, axes[1] * a, axes[2] * a)


@compiled
def transposed(axes: Axes) -> Axes:
    x, y, z = axes
    return vec(x[0], y[0], z[0]), vec(x[1], y[1], z[1]), vec(x[2], y[2], z[2])


@compiled
def product(a: Axes, b: Axes) -> Axes:
    """Of two matrices, given by their rows."""
    return to_world(b, a[0]), to_world(b, a[1]), to_world(b, a[2])


@compiled
def compose(p: Vec, q: Vec) -> Vec:
    """The product of two quaternions."""
    part = p * q[3] + q * p[3] + cross(p, q)
    return vec4(part[0], part[1], part[2], p[3] * q[3] - dot(p, q))


@compiled
def axes_of(quaternion: Vec) -> Axes:
    x, y, z, w = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    return (
        vec(1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
        vec(2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
        vec(2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
    )


@compiled
def small_turn(squared: float) -> tuple[float, float]:
    """cos θ and sin θ / θ from θ², to 1e-12 for θ up to 0.2: more than a substep ever turns."""
    cos = 1 + squared * (-1 / 2 + squared * (1 / 24 + squared * (-1 / 720 + squared / 40320)))
    sinc = 1 + squared * (-1 / 6 + squared * (1 / 120 + squared * (-1 / 5040 + squared / 362880)))
    return cos, sinc
