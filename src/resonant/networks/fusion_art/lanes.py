"""The innermost loop of the search, over a block of categories at once.

Numba's own vectoriser would store and reload the running sums for every weight. Written with LLVM's vector type they
stay in registers, and LLVM still picks the instructions for whichever processor it runs on.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def block_overlap(typing: Any, weights: Any, x: Any, first: Any, last: Any, out: Any) -> Any:
    """``out[:] = np.minimum(weights[first:last], x[first:last, None]).sum(axis=0)``, in float32, `LANES` wide."""
    row, rows = types.Array(types.float32, 1, "C"), types.Array(types.float32, 2, "C")
    signature = types.void(rows, row, types.intp, types.intp, row)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        weights, x, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 1, 4)
        )
        weights, out = (builder.bitcast(pointer, _VECTOR.as_pointer()) for pointer in (weights, out))
        zeros, first_lane = _VECTOR(None), ir.VectorType(ir.IntType(32), LANES)(None)
        total = cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range(builder, arguments[3], start=arguments[2]) as loop:
            weight = builder.load(builder.gep(weights, [loop.index]), align=4)
            number = builder.insert_element(zeros, builder.load(builder.gep(x, [loop.index])), cgutils.int32_t(0))
            number = builder.shuffle_vector(number, zeros, first_lane)
            least = builder.select(builder.fcmp_ordered("<", number, weight), number, weight)
            builder.store(builder.fadd(builder.load(total), least), total)
        builder.store(builder.load(total), out, align=4)

    return signature, generate
