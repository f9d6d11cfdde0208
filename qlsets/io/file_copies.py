"""Copies of content that cannot be read again: pipes, standard input and replaced files."""

import io
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple, Self
lazy import multiprocessing

from qlsets.core.errors import InputFileError
from qlsets.io.paths import FileVersion, get_file_version, is_stdin


class FileCopy:
    """The remaining bytes of a stream, in an anonymous temporary file. Immutable; pickled as its bytes."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.file, self.lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        shutil.copyfileobj(stream, self.file)
        self.file.flush()

    def __reduce__(self) -> tuple[Any, ...]:
        return FileCopy, (io.BytesIO(CopyReader(self).readall()),)

    def __deepcopy__(self, _: object) -> Self:
        return self


class Snapshot(NamedTuple):
    """A file's content before it was replaced. It is valid while the replacement has `file_version`."""

    copy: FileCopy
    file_version: FileVersion


def get_copy_key(path: Path) -> str:
    """Return the key of `path` in `OverlayPath.copies`."""
    return "-" if is_stdin(path) else os.path.realpath(path)


class OverlayPath(Path):
    """A path, directory or pattern whose files are read from `copies` where it has them."""

    def __init__(self, *segments: str | os.PathLike[str], copies: Mapping[str, FileCopy]) -> None:
        super().__init__(*segments)
        self.copies = copies

    def with_segments(self, *segments: str | os.PathLike[str]) -> Self:
        return type(self)(*segments, copies=self.copies)


_pipe_copies: dict[object, FileCopy] = {}
_pipe_lock = threading.Lock()


def is_pipe(path: Path) -> bool:
    return is_stdin(path) or path.is_fifo()


def _check_stdin() -> None:
    if sys.stdin is None:
        raise InputFileError("standard input is closed")
    # multiprocessing redirects a worker's standard input to the null device, which would read as empty.
    if multiprocessing.parent_process() and is_stdin_file(Path(os.devnull)):
        hint = "evaluate an expression that reads it before pickling the session, or pass a table"
        raise InputFileError("a worker process has no standard input", hint)


def is_stdin_file(path: Path) -> bool:
    """Whether standard input is redirected from the file at `path`."""
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    except AttributeError, OSError, ValueError:
        return False


def _get_pipe_key(path: Path) -> object:
    return sys.stdin if is_stdin(path) else (path.absolute(), (get_file_version(path) or ())[:1])


def find_pipe_copy(path: Path) -> FileCopy | None:
    """Return the content of a pipe or of standard input, if this process has read it."""
    return _pipe_copies.get(_get_pipe_key(path))


def copy_pipe(path: Path) -> FileCopy:
    """Return the one copy that all readers of `path` use, because a pipe can be read only once."""
    key = _get_pipe_key(path)
    with _pipe_lock:
        if key not in _pipe_copies:
            if is_stdin(path):
                _check_stdin()
            with nullcontext(sys.stdin.buffer) if is_stdin(path) else path.open("rb") as pipe:
                _pipe_copies[key] = FileCopy(pipe)
        return _pipe_copies[key]


class CopyReader(io.RawIOBase):
    """A reader of a `FileCopy`, with its own position."""

    def __init__(self, copy: FileCopy) -> None:
        self._copy, self._file, self._position = copy, copy.file, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def fileno(self) -> int:
        return self._file.fileno()

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, os.fstat(self.fileno()).st_size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._copy.lock:
            self._file.seek(self._position)
            size = self._file.readinto(buffer)
        self._position += size
        return size
