"""Validating paths, and listing the files of a directory or glob pattern."""

import fnmatch
import glob
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from qlsets.core.errors import InputFileError, QlsError, emit_warning, format_count, format_list

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
CHECKPOINT_FILE = "checkpoint.npz"
# The names of the files that Windows, macOS, Office, Spark and `train` put beside the user's own.
_SYSTEM_FILE_NAME = re.compile(
    r"(?i:(eh)?thumbs\.db|desktop\.ini)|Icon\r|~\$.*|_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|"
    + re.escape(CHECKPOINT_FILE)
)
# PATH_MAX and NAME_MAX of Linux, in bytes.
_MAX_PATH_BYTES, _MAX_NAME_BYTES = 4096, 255


def is_stdin(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdin", "/dev/fd/0")


def check_path(path: Path) -> None:
    """Reject an invalid file name, which is usually a document's text passed instead of its path."""
    text = str(path)
    if len(text) <= _MAX_NAME_BYTES and text.isascii() and text.isprintable():
        return
    path_bytes = text.encode(errors="replace")
    max_name_length = max(map(len, re.split(rb"[/\\]", path_bytes)))
    is_too_long = len(path_bytes) >= _MAX_PATH_BYTES or max_name_length > _MAX_NAME_BYTES
    if is_too_long or "\0" in text or ("\n" in text and not os.path.lexists(text)):
        hint = "save the text in a file and name that, or from Python pass a list of texts"
        raise QlsError(f"a file name is needed here, but this is a text: {text[:40]!r}…", hint)


def find_files(path: Path) -> list[Path]:
    """Return `path` if it is a file, or else the user's files in the directory or glob, sorted."""
    names = list_file_names(path, emit_warning)
    return list(map(path.with_segments, names if names == [str(path)] else select_user_files(path, names)))


def select_user_files(source: Path, names: Iterable[str]) -> list[str]:
    """Sort the file `names` of a directory or archive, and drop its system files with a warning."""
    user_files: list[str] = []
    system_files: list[str] = []
    for name in sorted(names, key=lambda name: name.replace(os.sep, "\0")):
        base_name = name.rpartition(os.sep)[2].rpartition("/")[2]
        (system_files if _SYSTEM_FILE_NAME.fullmatch(base_name) else user_files).append(name)
    if system_files:
        relative_names = [name.removeprefix(f"{source}{os.sep}") for name in system_files]
        file_count = format_count(len(system_files), "system file")
        emit_warning(f"skipped {file_count} in {source}: {format_list(relative_names, 5)}")
    if not user_files:
        raise InputFileError(f"{source} contains no files")
    return user_files


def list_file_names(path: Path, report_skip: Callable[[str], None] = lambda _: None) -> list[str]:
    """A faster `find_files` that returns unsorted strings. `report_skip` gets a message per skipped entry."""
    check_path(path)
    try:
        if is_stdin(path) or (path.exists() and not path.is_dir()):
            return [str(path)]
        names = _list_directory(str(path), report_skip) if path.is_dir() else _expand_glob(path)
    except OSError as error:
        hint = 'fix its permissions, or select the other files with a pattern such as "dir/*.txt"'
        raise InputFileError(f"cannot read {error.filename}: {error.strerror}", hint) from error
    if not names:
        message = f"the directory {path} contains no files" if path.is_dir() else f"no such file: {path}"
        raise InputFileError(message)
    return names


def _walk_directories(root: str) -> Iterator[tuple[str, list[os.DirEntry[str]]]]:
    """Yield each non-hidden directory once, with its entries. Symlinks come last, so real paths win.

    `os.walk` follows symlink cycles, and discards the entries' types, which then cost a `stat` per file.
    """
    visited_paths, queue = set(), deque([root])
    while queue:
        directory = queue.popleft()
        if (real_path := os.path.realpath(directory)) not in visited_paths:
            visited_paths.add(real_path)
            entries = [entry for entry in os.scandir(directory) if not entry.name.startswith(".")]
            for entry in sorted(filter(os.DirEntry.is_dir, entries), key=os.fspath):
                (queue.append if entry.is_symlink() else queue.appendleft)(entry.path)
            yield directory, entries


def _list_directory(root: str, report_skip: Callable[[str], None]) -> list[str]:
    names = []
    for _, entries in _walk_directories(root):
        for entry in entries:
            if entry.is_file():
                names.append(entry.path)
            elif not entry.is_dir():
                description = "a broken link" if entry.is_symlink() else "not a regular file"
                report_skip(f"skipped {entry.path}: it is {description}")
    return names


def _expand_glob(pattern: Path) -> list[str]:
    """Expand one segment at a time: `glob` ignores unreadable directories, and follows symlink cycles."""
    matches = ["."]
    for segment in (*pattern.parts, "*") if pattern.name == "**" else pattern.parts:
        directories, matches = filter(os.path.isdir, matches), []
        for directory in directories:
            if segment == "**":
                matches += [subdirectory for subdirectory, _ in _walk_directories(directory)]
                continue
            names = [segment]
            if glob.has_magic(segment) and not Path(directory, segment).exists():
                names = fnmatch.filter((entry.name for entry in os.scandir(directory)), segment)
                names = [name for name in names if segment[0] == "." or name[0] != "."]
            matches += [os.path.join(directory, name) for name in names]  # noqa: PTH118
    return list(filter(os.path.isfile, dict.fromkeys(matches)))


# A file's inode, size, st_mtime_ns and st_ctime_ns; None if it does not exist.
type FileVersion = tuple[int, ...] | None


def get_file_version(path: Path | str, *, with_ctime: bool = True) -> FileVersion:
    """Return a fingerprint that changes with the file.

    The ctime reveals an edit that restored the mtime, but it also changes with the file's mode and links.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 (twice as fast as building a Path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns if with_ctime else 0


def get_extension(path: Path) -> str:
    """Return the extension in lower case, ignoring a compression suffix: `.csv` for `a.CSV.gz`."""
    name = str(path).rpartition(os.sep)[2].lower()  # faster than `path.name`, which parses the path
    if name.endswith(COMPRESSION_SUFFIXES):
        name = name.rpartition(".")[0]
    stem, dot, extension = name.rpartition(".")
    return dot + extension if stem.strip(".") else ""
