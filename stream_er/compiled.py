"""How hot loops are compiled, and the hashing that they share."""

import functools
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Item = Any
"""One element of a structured array."""
_Function = TypeVar("_Function", bound=Callable[..., Any])

LOW = 0xFFFFFFFF


def kernel(function: _Function, *, inline: bool = False) -> _Function:
    """Compile on first use and cache on disk.

    A kernel allocates nothing: its caller passes the arrays in. That lets numba leave out reference counting,
    which otherwise costs more than a comparison does.
    """
    # numba notices changes to a kernel's own file only, so the folder is named after all that the file imports.
    folder = platformdirs.user_cache_path("stream-er") / "kernels" / f"{_digest(function.__module__):08x}"
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = usual or str(folder)
    try:
        options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
        return cast(_Function, numba.njit(**options, forceinline=inline)(function))
    finally:
        numba.config.CACHE_DIR = usual


def inlined(function: _Function) -> _Function:
    """A kernel that is compiled into its callers, since passing it a whole table would cost more than its work."""
    return kernel(function, inline=True)


@functools.cache
def _digest(module: str) -> int:
    source = (Path(__file__).parent.parent / f"{module.replace('.', '/')}.py").read_bytes()
    imported = re.findall(rb"^from (stream_er[.\w]+) import", source, re.MULTILINE)
    own = source if re.search(rb"^@(kernel|inlined)", source, re.MULTILINE) else b""
    return zlib.crc32(own + b"".join(b"%d" % _digest(name.decode()) for name in imported))


@kernel
def mix(first: int, second: int) -> int:
    """A 32-bit hash of two integers. It is part of the stored format."""
    state = (np.uint64(first) * np.uint64(0x9E3779B97F4A7C15)) ^ np.uint64(second)
    state = (state ^ (state >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    return np.int64(state >> np.uint64(32))  # type: ignore[return-value]


@kernel
def hash_chars(chars: Array, start: int, end: int, skipped: int) -> int:
    """A 32-bit hash of `chars[start:end]` without the one at `skipped`."""
    state = 0
    for at in range(start, end):
        if at != skipped:
            state = state * 0x100000001B3 + chars[at]
    return mix(1, state)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` starts loading an item into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address, int32 = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t), cgutils.int32_t
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])

    return numba.void(array, numba.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_typing: Any, _bits: Any) -> Any:
    """In a kernel, how many of 32 bits are set."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int32(numba.uint32), generate


@kernel
def _mix_each(firsts: Array, seconds: Array, mixed: Array) -> None:
    for at in range(len(mixed)):
        mixed[at] = mix(firsts[at], seconds[at])


def mix_all(firsts: Array | int, seconds: Array) -> Array:
    mixed = np.empty(len(seconds), np.int64)
    _mix_each(np.full(len(seconds), firsts, np.int64), seconds.astype(np.int64), mixed)
    return mixed
