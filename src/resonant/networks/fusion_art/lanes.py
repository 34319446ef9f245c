"""The innermost loops of the search, each over a block of categories at once.

Numba's own vectoriser would store and reload the running sums for every weight. Written with LLVM's vector type they
stay in registers, and LLVM still picks the instructions for whichever processor it runs on.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic  # its type hints count the typing context as an argument of each call

LANES = 64
OUT = -1e30  # the choice value of a category that cannot win

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_ROW, _ROWS = types.Array(types.float32, 1, "C"), types.Array(types.float32, 2, "C")


def _vectors(context: Any, builder: ir.IRBuilder, kind: types.Array, array: ir.Value) -> ir.Value:
    return builder.bitcast(context.make_array(kind)(context, builder, array).data, _VECTOR.as_pointer())


def _spread(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    vector = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(vector, vector, _INDICES(None))


def _extreme(builder: ir.IRBuilder, comparison: str, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)


@intrinsic
def overlap(typing: Any, weights: Any, x: Any, first: Any, last: Any, out: Any) -> Any:
    """``out[:] = np.minimum(weights[first:last], x[first:last, None]).sum(axis=0)``"""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        weights, x = _vectors(context, builder, _ROWS, arguments[0]), arguments[1]
        x, total = context.make_array(_ROW)(context, builder, x).data, cgutils.alloca_once_value(builder, _VECTOR(None))
        with cgutils.for_range(builder, arguments[3], start=arguments[2]) as loop:
            weight = builder.load(builder.gep(weights, [loop.index]), align=4)
            number = _spread(builder, builder.load(builder.gep(x, [loop.index])))
            builder.store(builder.fadd(builder.load(total), _extreme(builder, "<", number, weight)), total)
        builder.store(builder.load(total), _vectors(context, builder, _ROW, arguments[4]), align=4)

    return types.void(_ROWS, _ROW, types.intp, types.intp, _ROW), generate


@intrinsic
def weigh(typing: Any, before: Any, overlaps: Any, gains: Any, need: Any, out: Any) -> Any:
    """``out[:] = np.where(overlaps >= need, before + overlaps * gains, OUT)``, returning ``out.max()``"""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        before, overlaps, gains = (builder.load(_vectors(context, builder, _ROW, a), align=4) for a in arguments[:3])
        passes = builder.fcmp_ordered(">=", overlaps, _spread(builder, arguments[3]))
        choices = builder.select(passes, builder.fadd(before, builder.fmul(overlaps, gains)), _VECTOR([OUT] * LANES))
        builder.store(choices, _vectors(context, builder, _ROW, arguments[4]), align=4)
        peak = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.FloatType(), [_VECTOR]), f"llvm.vector.reduce.fmax.v{LANES}f32"
        )
        return builder.call(peak, [choices], fastmath=("nnan", "nsz"))

    return types.float32(_ROW, _ROW, _ROW, types.float32, _ROW), generate


@intrinsic
def next_reaching(typing: Any, choices: Any, cut: Any, start: Any) -> Any:
    """The first lane from `start` on where ``choices >= cut``, or `LANES`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        choices, word = builder.load(_vectors(context, builder, _ROW, arguments[0]), align=4), ir.IntType(2 * LANES)
        reaching = builder.fcmp_ordered(">=", choices, _spread(builder, arguments[1]))
        flags = builder.or_(builder.zext(builder.bitcast(reaching, ir.IntType(LANES)), word), word(1 << LANES))
        skipped = builder.cttz(builder.lshr(flags, builder.zext(arguments[2], word)), cgutils.true_bit)
        return builder.add(arguments[2], builder.trunc(skipped, arguments[2].type))

    return types.intp(_ROW, types.float32, types.intp), generate
