"""Numba's disk cache, made safe across upgrades and quick to open, and a few loops in LLVM's vector type.

This is the only code that reaches into Numba's internals, and the reason for the upper bound on its version.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (resonant[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only a kernel's own file, and would keep callees and constants from an older release.
        self._cache_file._source_stamp = fingerprint(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its whole compiler and SciPy: half a second that compiled code has no use for.
        rtsys.initialize(context)
        try:
            loaded = self._load_overload(signature, context)
        except Exception:  # a damaged file can fail to unpickle in any way, and costs only a compilation
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that compile different signatures at once can each take the other's file name.
        fits = loaded is not None and loaded.signature.args == tuple(getattr(signature, "args", signature))
        return loaded if fits else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start its speed
            super().save_overload(signature, compiled)


def cache_on_disk(compiled: Any) -> None:
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = KernelCache(compiled.py_func)


def writable(kind: Any) -> Any:
    """The type with its arrays taken as writable, so that a read-only argument needs no compilation of its own."""
    if isinstance(kind, types.BaseTuple):
        members = [writable(each) for each in kind]  # type: ignore[attr-defined]
        return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind


@cache
def fingerprint(path: Path) -> str:
    """A digest of a module, and of all modules of this package that it imports, directly or not."""
    digest, modules = hashlib.sha256(), [path]
    for module in modules:
        source, imported = _read(module)
        digest.update(source)
        modules += [each for each in imported if each not in modules]
    return digest.hexdigest()


@cache
def _read(module: Path) -> tuple[bytes, list[Path]]:
    source, imported = module.read_bytes(), []
    for origin, names in _IMPORT.findall(source.decode()):
        place = _ROOT.joinpath(*origin.split("."))
        imported += [place / name for name in ("__init__", *re.findall(r"\w+", names))] if place.is_dir() else [place]
    return source, [file for place in imported if (file := place.with_suffix(".py")).is_file()]


# Loops over LANES numbers at once. Numba's own vectoriser would store and reload the running sums. In LLVM's vector
# type they stay in registers, and LLVM still picks the instructions for whichever processor it runs on.

LANES = 64  # two of the widest registers of 16-bit numbers; twice as many measured slower
OUT = -1e30  # in a lane that is out of the running

_FLOATS, _SHORTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(16), LANES)
_ROW = types.Array(types.float32, 1, "C")
_LEVELS, _TILE = types.Array(types.uint16, 1, "C"), types.Array(types.uint16, 2, "C")


def _computes(plain: Callable[..., Any]) -> Any:
    """Make an intrinsic that does what this function does. The function itself runs where the JIT is disabled."""
    return lambda generator: plain if config.DISABLE_JIT else intrinsic(generator)  # type: ignore[attr-defined]


def _data(context: Any, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, item: ir.Type) -> ir.Value:
    return builder.bitcast(context.make_array(kind)(context, builder, array).data, item.as_pointer())


def _row(context: Any, builder: ir.IRBuilder, array: ir.Value) -> ir.Value:
    return builder.load(_data(context, builder, _ROW, array, _FLOATS), align=4)


def _broadcast(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, LANES)(None))


def _subtract_excess(before: Any, tile: Any, levels: Any, first: int, last: int, out: Any) -> None:
    out[:] = before - (tile[first:last].astype(int) - levels[first:last, None]).clip(0).sum(axis=0)


@_computes(_subtract_excess)
def subtract_excess(typing: Any, before: Any, tile: Any, levels: Any, first: Any, last: Any, out: Any) -> Any:
    """The sums must fit in 16 bits."""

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


def _add_products(before: Any, values: Any, gains: Any, least: float, out: Any) -> Any:
    out[:] = np.where(values >= least, before + values * gains, OUT)
    return out.max()


@_computes(_add_products)
def add_products(typing: Any, before: Any, values: Any, gains: Any, least: Any, out: Any) -> Any:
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


@_computes(lambda values, least, start: start + np.append(values[start:] >= least, True).argmax())
def next_reaching(typing: Any, values: Any, least: Any, start: Any) -> Any:
    """The first lane from `start` on where ``values >= least``, or `LANES`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        values, word = _row(context, builder, arguments[0]), ir.IntType(2 * LANES)
        reaching = builder.fcmp_ordered(">=", values, _broadcast(builder, arguments[1]))
        flags = builder.or_(builder.zext(builder.bitcast(reaching, ir.IntType(LANES)), word), word(1 << LANES))
        skipped = builder.cttz(builder.lshr(flags, builder.zext(arguments[2], word)), cgutils.true_bit)
        return builder.add(arguments[2], builder.trunc(skipped, arguments[2].type))

    return types.intp(_ROW, types.float32, types.intp), generate
