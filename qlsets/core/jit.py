"""Decorators that compile kernels with numba, and intrinsics for the instructions that numba lacks.

The intrinsics use LLVM's generic vector types, which it lowers to the CPU's SIMD set, such as AVX2 or NEON.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic

from qlsets.core.kernel_cache import KernelCache

type KernelInt = Any  # inside a kernel, an integer of whichever width and sign numba infers

# Kernels allocate nothing, so reference counting (`_nrt`), which is slow to compile and to run, is off.
_JIT_FLAGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

I8, I16, I32, I64, F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
LANES = 8


def has_feature(name: str) -> bool:
    """Whether kernels are compiled for a CPU with the LLVM feature `name`, such as "avx512f"."""
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return f"+{name}" in features.split(",")


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on its first call, and cache the machine code if a cache directory is writable."""
    dispatcher = numba.njit(**_JIT_FLAGS)(function)
    with suppress(RuntimeError, OSError):
        dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def is_cache_cold(function: Any) -> bool:
    """Whether the kernel `function` is not compiled yet, and has a writable but empty disk cache."""
    return not function.signatures and isinstance(function._cache, KernelCache) and function._cache.is_empty()


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` inline into the kernels that call it. Python cannot call it."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_JIT_FLAGS)(function))


def define_intrinsic(return_type: Any = types.void) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *values)` callable from kernels. Arrays arrive as addresses, tuples as lists."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def lower_argument(numba_type: Any, value: Any) -> Any:
                if isinstance(numba_type, types.BaseTuple):
                    elements = cgutils.unpack_tuple(builder, value)
                    return list(map(lower_argument, numba_type, elements, strict=True))
                if isinstance(numba_type, types.Array):
                    array = context.make_array(numba_type)(context, builder, value)
                    return builder.ptrtoint(array.data, I64)
                if isinstance(numba_type, types.Integer):
                    return context.cast(builder, value, numba_type, types.int64)
                return value

            value = emit(builder, *lower_argument(signature.args[0], arguments[0]))
            return context.get_dummy_value() if value is None else value

        def infer_signature(_: Any, *argument_types: Any) -> Any:
            return return_type(types.StarArgTuple.from_types(argument_types)), generate_code

        definition = intrinsic(infer_signature)
        definition.py_func = emit  # `KernelCache` follows `py_func` to find dependencies
        return cast(Callable[..., Any], definition)

    return decorate


def emit_call(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def emit_pointer(builder: Any, element_type: Any, address: Any, index: Any = 0) -> Any:
    """A pointer to element `index` of an array of `element_type` at `address`."""
    index = I64(index) if isinstance(index, int) else index
    return builder.gep(builder.inttoptr(address, element_type.as_pointer()), [index])


def emit_shuffle(builder: Any, left: Any, right: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(I32, len(lanes))(list(lanes)))


def emit_splat(builder: Any, value: Any, lanes: int) -> Any:
    """A vector with `value` in every lane."""
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, I32(0))
    return emit_shuffle(builder, vector, vector, [0] * lanes)


def emit_prefetch(builder: Any, address: Any, to_write: bool = False) -> None:
    """Prefetch the cache line at `address`, an integer or a pointer. An invalid address is harmless."""
    is_integer = isinstance(address.type, ir.IntType)
    pointer = emit_pointer(builder, I8, address) if is_integer else builder.bitcast(address, I8.as_pointer())
    locality, data_cache = I32(3), I32(1)
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(int(to_write)), locality, data_cache)


@define_intrinsic()
def prefetch_byte(builder: Any, array: Any, byte_offset: Any) -> None:
    emit_prefetch(builder, builder.add(array, byte_offset))


@define_intrinsic(types.int64)
def hash_counter(builder: Any, counter: Any) -> Any:
    """63 random bits that depend only on `counter` (the SplitMix64 generator)."""
    bits = builder.mul(counter, I64(0x9E3779B97F4A7C15))
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, I64(shift))), I64(factor))
    return builder.lshr(builder.xor(bits, builder.lshr(bits, I64(31))), I64(1))


@define_intrinsic(types.int64)
def find_min_xor(builder: Any, array: Any, bucket: Any, key: Any) -> Any:
    """The minimum of `cell ^ key` over one bucket of eight 16-bit cells."""
    cells = builder.load(emit_pointer(builder, ir.VectorType(I16, LANES), array, bucket), align=2)
    cells = builder.xor(cells, emit_splat(builder, builder.trunc(key, I16), LANES))
    return builder.zext(emit_call(builder, "llvm.vector.reduce.umin.v8i16", I16, cells), I64)


@define_intrinsic()
def disable_loop_unrolling(builder: Any) -> None:
    """Tell LLVM not to unroll or vectorise the calling kernel's loops: they are too short to gain."""
    builder.function.attributes.add("optsize")
    builder.function.attributes.add("noinline")


@define_intrinsic(types.int64)
def select_min(builder: Any, left: Any, right: Any) -> Any:
    """`min` of two integers. numba recompiles the built-in for each pair of types, which is slow."""
    return builder.select(builder.icmp_signed("<", left, right), left, right)


@define_intrinsic(types.int64)
def select_max(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_signed(">", left, right), left, right)


@inline_kernel
def search_sorted(values: Any, count: int, key: Any) -> KernelInt:
    """`np.searchsorted(values[:count], key)`, which kernels cannot call. `values[count]` must be readable."""
    start = 0
    while count:
        half = count >> 1
        start += (count - half) * (values[start + half] < key)
        count = half
    return start
