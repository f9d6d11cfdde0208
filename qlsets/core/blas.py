"""Limiting BLAS to one thread. Its workers busy-wait after a product, and compete with ours for cores."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

lazy from threadpoolctl import get_cached_controller


@dataclass
class _ActiveLimit:
    """A threadpoolctl `library` controller, its count before the limit, and a token for each open call."""

    library: Any
    original_thread_count: int
    tokens: set[object] = field(default_factory=set)


# The key is a library's path and, if its thread count is thread-local, the calling thread's id.
_active_limits: dict[tuple[str, int | None], _ActiveLimit] = {}
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _is_thread_local(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", None) == "openmp"


@contextmanager
def _lock_thread_counts() -> Iterator[None]:
    # threadpoolctl ignores every thread but the first that set OpenBLAS's count, until that thread exits a
    # limiter. This one selects no library, so its only effect is to let the next thread set the count.
    with _lock, get_cached_controller().select().limit():
        yield


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit every BLAS library that is loaded on entry to one thread.

    Calls may nest, or overlap on several threads: the last to exit restores the original thread count.
    """
    # threadpoolctl searches for libraries again after any import, such as that of scipy's own OpenBLAS.
    libraries = get_cached_controller().select(user_api="blas").lib_controllers
    token = object()
    try:
        with _lock_thread_counts():
            for library in libraries:
                key = library.filepath, threading.get_ident() if _is_thread_local(library) else None
                _active_limits.setdefault(key, _ActiveLimit(library, library.num_threads)).tokens.add(token)
                library.set_num_threads(1)
        yield
    finally:
        with _lock_thread_counts():
            for key, limit in list(_active_limits.items()):
                limit.tokens.discard(token)
                if not limit.tokens:
                    limit.library.set_num_threads(limit.original_thread_count)
                    del _active_limits[key]
