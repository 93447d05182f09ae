"""What the reading kernels need of a processor and Numba has no word for. LLVM provides it on every kind."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
AHEAD = 16  # How many rows early to prefetch.
BYTE, LANE, WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def _on_text(gives: Any, takes: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `name(text, at, argument)` for kernels, from code that is given the address of `text[at]`."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(context: Any, text: Any, at: Any, argument: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                start = context.make_array(text)(context, builder, values[0]).data
                return emit(builder, builder.gep(start, [values[1]]), values[2])

            return gives(text, types.int64, takes), lower

        return intrinsic(typed)

    return define


@_on_text(types.int64, types.uint8)
def distance_to(builder: Any, address: Any, byte: Any) -> Any:
    """How far on a byte is first found, or `LANES` if it is further: one SIMD comparison."""
    vector = ir.VectorType(BYTE, LANES)
    window = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
    wanted = builder.insert_element(vector(None), byte, LANE(0))
    wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(LANE, LANES)(None))
    hits = builder.bitcast(builder.icmp_unsigned("==", window, wanted), ir.IntType(LANES))
    return builder.zext(builder.cttz(hits, ir.IntType(1)(0)), WORD)


@_on_text(types.int64, types.int64)
def word_at(builder: Any, address: Any, left: Any) -> Any:
    """Eight bytes as one integer, or as many as are `left`."""
    word = builder.load(builder.bitcast(address, WORD.as_pointer()), align=1)
    spare = builder.mul(builder.sub(WORD(8), left), WORD(8))
    return builder.shl(word, builder.select(builder.icmp_signed(">", spare, WORD(0)), spare, WORD(0)))


@_on_text(types.none, types.int64)
def prefetch(builder: Any, address: Any, length: Any) -> Any:
    """Start to load both ends of some bytes. A block is larger than the cache, and its fields are far apart."""
    kind = ir.FunctionType(ir.VoidType(), [address.type, LANE, LANE, LANE])
    load = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for place in (address, builder.gep(address, [length])):
        builder.call(load, [place, LANE(0), LANE(3), LANE(1)])  # To be read, soon, as data.
    return cgutils.get_null_value(address.type)
