"""Progress reports of long-running tasks, delivered to the current context's callback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    """A progress report.

    Attributes:
        task: The name of the running task, such as "training".
        done: The amount of work completed. In a task's last report it equals `total`.
        total: The total amount of work, or None while it is unknown.
        detail: Text to display, such as the throughput.
    """

    task: str
    done: float
    total: float | None
    detail: str = ""


type ProgressCallback = Callable[[Progress], None]
_current_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def route_progress(callback: ProgressCallback | None) -> Iterator[None]:
    """Send this thread's progress reports to `callback`. None keeps the current callback."""
    token = _current_callback.set(callback or _current_callback.get())
    try:
        yield
    finally:
        _current_callback.reset(token)


def report_progress(progress: Progress) -> None:
    if callback := _current_callback.get():
        callback(progress)
