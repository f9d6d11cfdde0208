"""A disk cache of kernels' machine code, in the directory that numba chooses.

numba's cache detects changes only in the file that defines a kernel, and fails on a corrupt file or a full
disk. Here a file's name hashes all the kernel's dependencies, and a checksum mismatch is a cache miss.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_CHECKSUM_SIZE = hashlib.sha256().digest_size


@cache
def _hash_source_file(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _iter_global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_global_names(constant)


def _iter_dependencies(value: Any, visited: set[FunctionType]) -> Iterator[object]:
    """The source file digests and the constants of every function that is reachable from `value`."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        if value not in visited:
            visited.add(value)
            yield _hash_source_file(value.__code__.co_filename)
            global_values = [value.__globals__.get(name) for name in _iter_global_names(value.__code__)]
            closure_values = [cell.cell_contents for cell in value.__closure__ or ()]
            for dependency in *global_values, *closure_values, *value.__annotations__.values():
                yield from _iter_dependencies(dependency, visited)
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | bytes | tuple):
        yield value
    else:
        yield getattr(value, "_fields", None)  # a kernel reads a named tuple by position


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


class _CacheFiles:
    """The cache files of `function`: one for each `key`, which holds a signature and a CPU model."""

    def __init__(self, function: Callable[..., Any], directory: str) -> None:
        self._function, self._directory = function, Path(directory)

    def compute_stem(self) -> str:
        flags_digest = _hash_source_file(str(Path(__file__).with_name("jit.py")))
        inputs = sys.version, numba.__version__, flags_digest, *_iter_dependencies(self._function, set())
        return f"{self._function.__name__}.{_hash_repr(inputs)}"

    def _get_path(self, key: Any) -> Path:
        return self._directory / f"{self.compute_stem()}.{_hash_repr(key)}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            data = self._get_path(key).read_bytes()
            if hashlib.sha256(data[_CHECKSUM_SIZE:]).digest() == data[:_CHECKSUM_SIZE]:
                return pickle.loads(data[_CHECKSUM_SIZE:])
        return None

    def save(self, key: Any, compile_result: Any) -> None:
        data = dumps(compile_result)
        self._get_path(key).write_bytes(hashlib.sha256(data).digest() + data)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Replaces numba's cache of `function`. Raises RuntimeError if no cache directory is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(function, self.cache_path)

    def is_empty(self) -> bool:
        return not any(Path(self.cache_path).glob(f"{self._cache_file.compute_stem()}.*"))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Unlike the base method, this does not load numba's compiler, which takes 0.25 s."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compile_result)
