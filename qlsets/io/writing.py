"""Writing a file atomically, so that a crash or a full disk leaves the previous content intact."""

import os
import signal
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, get_args
lazy from tempfile import TemporaryFile

from qlsets.core.errors import QlsError, emit_warning

if sys.platform != "win32":
    import fcntl

ExistingPolicy = Literal["error", "keep", "replace"]


class WriteError(QlsError):
    """A file could not be written, and its previous content is unchanged."""


@contextmanager
def _translate_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror or error}") from error


def _report_existing_file(path: Path, existing: ExistingPolicy) -> None:
    if existing == "error":
        raise QlsError(f"{path} exists already", 'add existing="replace" to overwrite it, or existing="keep"')
    emit_warning(f"skipped saving {path}: it exists already, and is kept as it is")


def _resolve_target(path: Path) -> Path:
    """Return the real path of the file that writing to `path` would create or replace."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise WriteError(f"cannot write {path}: there is no directory {path.parent}")
    with suppress(FileNotFoundError):
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            raise WriteError(
                f"cannot write {path}: it is a {'directory' if target.is_dir() else 'device or pipe'}"
            )
        # A rename checks only the directory's permissions, and `os.access` is always true for root.
        if not (mode & 0o222 and os.access(target, os.W_OK)):
            raise WriteError(f"cannot write {path}: it is read-only", "choose another name")
    return target


def check_writable(path: Path, existing: ExistingPolicy) -> bool:
    """Raise any foreseeable error of writing `path`. Return False if `existing` keeps the current file."""
    if existing not in get_args(ExistingPolicy):
        raise QlsError(f"existing must be error, keep or replace, not {existing}")
    with _translate_os_errors(path):
        if existing != "replace" and os.path.lexists(path) and not path.is_dir():
            if existing == "keep":
                return False
            _report_existing_file(path, existing)
        TemporaryFile(dir=_resolve_target(path).parent).close()
    return True


def may_write(path: Path, existing: ExistingPolicy) -> bool:
    """Like `check_writable`, but warn if the current file is kept."""
    if not (is_writable := check_writable(path, existing)):
        _report_existing_file(path, existing)
    return is_writable


@contextmanager
def handle_termination_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` on SIGTERM (a scheduler) and SIGHUP (a closed terminal), unless they have a handler."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    names = ("SIGTERM", "SIGHUP") if is_main_thread else ()
    signals = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handled_signals = [signum for signum in signals if signal.getsignal(signum) is signal.SIG_DFL]
    try:
        for signum in handled_signals:
            signal.signal(signum, lambda signum, _: handler(signum))
        yield
    finally:
        for signum in handled_signals:
            signal.signal(signum, signal.SIG_DFL)


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Remove `path` after the block, even if a signal terminates the process and no `finally` runs."""

    def remove_file() -> None:
        with suppress(OSError):
            path.unlink()

    def remove_and_terminate(signum: int) -> None:
        remove_file()
        signal.signal(signum, signal.SIG_DFL)
        signal.raise_signal(signum)

    with handle_termination_signals(remove_and_terminate):
        try:
            yield
        finally:
            remove_file()


def _rename_exclusively(temporary_path: Path, target: Path) -> None:
    """If several processes race to create `target`, all but one get a `FileExistsError`."""
    try:
        os.link(temporary_path, target)
    except OSError:  # `target` exists, or the file system has no hard links
        target.touch(exist_ok=False)
        temporary_path.replace(target)


@contextmanager
def write_atomically(path: Path, existing: ExistingPolicy) -> Iterator[BinaryIO]:
    """Yield a temporary file, then sync it and rename it to `path`. `existing` applies at the rename."""
    with _translate_os_errors(path):
        target = _resolve_target(path) if existing == "replace" else path.absolute()
        temporary_path = target.parent / f".{target.name[:40]}.{os.urandom(6).hex()}.tmp"
        with _remove_on_exit(temporary_path):
            with temporary_path.open("xb") as file:
                if existing == "replace" and target.exists():
                    temporary_path.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            if existing == "replace":
                temporary_path.replace(_resolve_target(path))
            else:
                try:
                    _rename_exclusively(temporary_path, target)
                except FileExistsError:
                    _report_existing_file(path, existing)


@contextmanager
def lock_for_update(path: Path) -> Iterator[None]:
    """Serialize read-modify-write cycles on `path` among threads and processes. Windows has no such lock.

    The advisory lock is on the parent directory, because each write replaces the file's inode. It needs no
    lock file, and the kernel releases it if the process is killed.
    """
    with ExitStack() as stack:
        if sys.platform != "win32":
            with _translate_os_errors(path):
                descriptor = os.open(_resolve_target(path).parent, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):  # some network file systems do not implement flock
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def sync_in_background(file: BinaryIO) -> Iterator[None]:
    """Call `fsync` periodically while a large `file` is written, so that the final `fsync` is short."""
    stop_event = threading.Event()
    errors: list[OSError] = []

    def sync_periodically() -> None:
        try:
            while not stop_event.wait(0.02):
                os.fsync(file.fileno())
        except OSError as error:  # the kernel reports a failed write only once
            errors.append(error)

    thread = threading.Thread(target=sync_periodically)
    with suppress(RuntimeError):  # if no thread can start, the final `fsync` writes everything
        thread.start()
    try:
        yield
    finally:
        stop_event.set()
        if thread.is_alive():
            thread.join()
    if errors:
        raise errors[0]
