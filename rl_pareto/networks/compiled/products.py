"""Products of the narrow float32 matrices of small networks.

BLAS first copies its operands into a layout that suits large matrices, which at these sizes takes a
third of its time. This multiplies them where they lie, a tile of registers at a time.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

_ROWS, _COLUMNS = 6, 16  # A tile's sums fill twelve of AVX2's sixteen registers.
_DEPTH = 128  # Terms of each sum taken at a time, so that the operands stay in the first cache.
_WIDEST = 64  # Beyond this many columns, BLAS's copies pay.
_LANE = ir.IntType(32)
_HAS_AVX512 = binding.get_host_cpu_features().get("avx512f", False)
"""Its registers hold twice as many, so a tile is twice as wide. The sums are the same."""


def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = a @ b`, for float32 stacks [G, M, K] and [G, K, N]."""
    (count, rows, depth), width = a.shape, b.shape[2]
    agree = b.shape == (count, depth, width) and out.shape == (count, rows, width)
    suits = depth and width <= _WIDEST and not width % _COLUMNS
    if agree and suits and a.strides[2] > 0 and b.strides[2] == out.strides[2] == 4:
        _multiply(a, b, out, _HAS_AVX512 and not width % (2 * _COLUMNS))
    else:
        np.matmul(a, b, out=out)


@njit(cache=True)
def _multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, wide: bool) -> None:
    for block in range(len(a)):
        for start in range(0, a.shape[2], _DEPTH):
            left, right = a[block, :, start : start + _DEPTH], b[block, start : start + _DEPTH]
            result = out[block]
            for row in range(0, a.shape[1], _ROWS):
                for column in range(0, b.shape[2], _COLUMNS * (1 + wide)):
                    if wide:
                        _wide_tile(left, right, result, row, column, start > 0)
                    else:
                        _tile(left, right, result, row, column, start > 0)


def _tile_of(columns: int) -> Any:
    """A function that sets, or adds to, the tile of `out` at (row, column)."""
    vector = ir.VectorType(ir.FloatType(), columns)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kinds, (row, column, add) = signature.args, args[3:]
        arrays = [context.make_array(kinds[i])(context, builder, args[i]) for i in range(3)]

        def address(which: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], index)

        def floats(which: int, row: Any) -> Any:
            return builder.bitcast(address(which, row, column), vector.as_pointer())

        height, depth = cgutils.unpack_tuple(builder, arrays[0].shape)
        rows = [builder.add(row, row.type(offset)) for offset in range(_ROWS)]
        # Past the last row, a tile works out its first row again.
        rows = [builder.select(builder.icmp_signed("<", r, height), r, row) for r in rows]
        sums = [cgutils.alloca_once_value(builder, vector([0.0] * columns)) for _ in rows]
        with builder.if_then(add):
            for r, total in zip(rows, sums, strict=True):
                builder.store(builder.load(floats(2, r), align=4), total)
        starts = [address(0, r, depth.type(0)) for r in rows]
        step = cgutils.unpack_tuple(builder, arrays[0].strides)[1]
        # Counting in bytes keeps LLVM from unrolling this into more pointers than it has registers.
        span = depth.type(0), builder.mul(depth, step), step
        with cgutils.for_range_slice(builder, *span) as (offset, index):
            right = builder.load(floats(1, index), align=4)
            for start, total in zip(starts, sums, strict=True):
                left = builder.load(cgutils.pointer_add(builder, start, offset))
                left = builder.insert_element(vector(None), left, _LANE(0))
                left = builder.shuffle_vector(left, left, ir.VectorType(_LANE, columns)(None))
                term = builder.fmul(left, right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for r, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), floats(2, r), align=4)

    def tile(_: Any, a: Any, b: Any, out: Any, row: Any, column: Any, add: Any) -> Any:
        return types.void(a, b, out, types.intp, types.intp, types.boolean), emit

    return intrinsic(tile)


_tile, _wide_tile = _tile_of(_COLUMNS), _tile_of(2 * _COLUMNS)
