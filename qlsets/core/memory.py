"""Rejecting work that would not fit in memory, before the OOM killer ends the process."""

import psutil

from qlsets.core.cgroups import iter_memory_headroom
from qlsets.core.errors import QlsError

_MIN_CHECKED_SIZE = 1 << 24  # bytes; smaller allocations are not checked


def get_available_memory() -> int:
    return min([int(psutil.virtual_memory().available), *iter_memory_headroom()])


def require_memory(size: float, description: str, hint: str) -> None:
    """Raise QlsError, with `description` and `hint`, if `size` bytes exceed the available memory."""
    if size > _MIN_CHECKED_SIZE and size > (free_size := get_available_memory()):
        amounts = f"{size / 1e9:,.2f} GB more memory, and {free_size / 1e9:,.2f} GB is free"
        raise QlsError(f"{description} need {amounts}", hint)
