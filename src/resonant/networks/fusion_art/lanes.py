"""Loops over `LANES` numbers at once, for FusionART's search.

Numba's own vectoriser would store and reload the running sums. Written with LLVM's vector type they stay in registers,
and LLVM still picks the instructions for whichever processor it runs on.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic  # its type hints count the typing context as an argument of each call

LANES = 64  # two of the widest registers of 16-bit numbers; twice as many measured slower
OUT = -1e30  # in a lane that is out of the running

_FLOATS, _SHORTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(16), LANES)
_ROW = types.Array(types.float32, 1, "C")
_LEVELS, _TILE = types.Array(types.uint16, 1, "C"), types.Array(types.uint16, 2, "C")


def _data(context: Any, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, item: ir.Type) -> ir.Value:
    return builder.bitcast(context.make_array(kind)(context, builder, array).data, item.as_pointer())


def _row(context: Any, builder: ir.IRBuilder, array: ir.Value) -> ir.Value:
    return builder.load(_data(context, builder, _ROW, array, _FLOATS), align=4)


def _broadcast(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, LANES)(None))


@intrinsic
def subtract_excess(typing: Any, before: Any, tile: Any, levels: Any, first: Any, last: Any, out: Any) -> Any:
    """``out[:] = before - (tile[first:last] - levels[first:last, None]).clip(0).sum(axis=0)``, summed in 16 bits"""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        tile = _data(context, builder, _TILE, arguments[1], _SHORTS)
        levels = _data(context, builder, _LEVELS, arguments[2], _SHORTS.element)
        total = cgutils.alloca_once_value(builder, _SHORTS(None))
        with cgutils.for_range(builder, arguments[4], start=arguments[3]) as loop:
            row = builder.load(builder.gep(tile, [loop.index]), align=2)
            level = _broadcast(builder, builder.load(builder.gep(levels, [loop.index])))
            excess = builder.select(builder.icmp_unsigned(">", row, level), builder.sub(row, level), _SHORTS(None))
            builder.store(builder.add(builder.load(total), excess), total)
        rest = builder.fsub(_row(context, builder, arguments[0]), builder.uitofp(builder.load(total), _FLOATS))
        builder.store(rest, _data(context, builder, _ROW, arguments[5], _FLOATS), align=4)

    return types.void(_ROW, _TILE, _LEVELS, types.intp, types.intp, _ROW), generate


@intrinsic
def add_products(typing: Any, before: Any, values: Any, gains: Any, least: Any, out: Any) -> Any:
    """``out[:] = np.where(values >= least, before + values * gains, OUT)``, returning ``out.max()``"""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        before, values, gains = (_row(context, builder, array) for array in arguments[:3])
        passes = builder.fcmp_ordered(">=", values, _broadcast(builder, arguments[3]))
        sums = builder.select(passes, builder.fadd(before, builder.fmul(values, gains)), _FLOATS([OUT] * LANES))
        builder.store(sums, _data(context, builder, _ROW, arguments[4], _FLOATS), align=4)
        peak = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.FloatType(), [_FLOATS]), f"llvm.vector.reduce.fmax.v{LANES}f32"
        )
        return builder.call(peak, [sums], fastmath=("nnan", "nsz"))

    return types.float32(_ROW, _ROW, _ROW, types.float32, _ROW), generate


@intrinsic
def next_reaching(typing: Any, values: Any, least: Any, start: Any) -> Any:
    """The first lane from `start` on where ``values >= least``, or `LANES`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        values, word = _row(context, builder, arguments[0]), ir.IntType(2 * LANES)
        reaching = builder.fcmp_ordered(">=", values, _broadcast(builder, arguments[1]))
        flags = builder.or_(builder.zext(builder.bitcast(reaching, ir.IntType(LANES)), word), word(1 << LANES))
        skipped = builder.cttz(builder.lshr(flags, builder.zext(arguments[2], word)), cgutils.true_bit)
        return builder.add(arguments[2], builder.trunc(skipped, arguments[2].type))

    return types.intp(_ROW, types.float32, types.intp), generate
