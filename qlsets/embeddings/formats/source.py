"""Opening a model file as a decompressed stream, and locating its metadata file."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast
lazy import zipfile

from qlsets.core.errors import InputFileError, format_list, suggest_choice
from qlsets.io.paths import get_extension
from qlsets.io.reading import decompress_stream, open_raw

_HEAD_SIZE = 1 << 16
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


class ModelStream:
    """A decompressed byte stream, whose first bytes are buffered in `head` for format detection.

    `is_mappable` means that `file` is an uncompressed regular file. `size` is None if unknown.
    """

    def __init__(self, name: str, file: BinaryIO, raw_file: BinaryIO) -> None:
        self.name, self.file, self._raw_file = name, file, raw_file
        status = os.fstat(raw_file.fileno())
        self._raw_size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.is_mappable = file is raw_file and self._raw_size is not None
        self.size = self._raw_size if self.is_mappable else None
        self.head = file.read(_HEAD_SIZE)

    def extend_head(self, size: int) -> None:
        self.head += self.file.read(max(0, size - len(self.head)))

    def iter_chunks(self, size: int) -> Iterator[bytes]:
        """Yield `head`, and then the rest of `file` in chunks of `size` bytes."""
        if self.head:
            yield self.head
        yield from iter(lambda: self.file.read(size), b"")

    def get_read_fraction(self) -> float | None:
        return min(1.0, self._raw_file.tell() / self._raw_size) if self._raw_size else None


def _select_member(path: Path, names: list[str], member: str | None) -> str:
    # macOS adds a hidden AppleDouble entry for each file.
    names = [name for name in names if not name.endswith("/") and not Path(name).name.startswith(".")]
    if not names:
        raise InputFileError(f"the archive {path} holds no files")
    if member is None:
        if len(names) == 1:
            return names[0]
        raise InputFileError(
            f"{path} holds several files: {format_list(names)}", f'pick one, as in member="{names[0]}"'
        )
    matches = [name for name in names if name == member] or [
        name for name in names if Path(name).name == member
    ]
    if len(matches) != 1:
        raise InputFileError(
            f"{path} holds no file {member}, only {format_list(names)}", suggest_choice(member, names)
        )
    return matches[0]


@contextmanager
def _open_member(path: Path, raw_file: BinaryIO, member: str | None) -> Iterator[ModelStream]:
    try:
        with ExitStack() as stack:
            try:
                archive = stack.enter_context(zipfile.ZipFile(raw_file))
                member_name = _select_member(path, archive.namelist(), member)
                file = stack.enter_context(archive.open(member_name))
            except (RuntimeError, ValueError) as error:  # a password, an unknown method or an unreadable name
                raise zipfile.BadZipFile(error) from error
            yield ModelStream(f"{member_name} in {path}", decompress_stream(cast(BinaryIO, file)), raw_file)
    except zipfile.BadZipFile as error:
        hint = "it may be damaged or truncated; copy or download it again"
        raise InputFileError(f"cannot read the archive {path}: {error}", hint) from error


@contextmanager
def open_model_stream(path: Path, member: str | None) -> Iterator[ModelStream]:
    with open_raw(path) as raw_file:
        if raw_file.peek(4).startswith(_ZIP_MAGIC):
            with _open_member(path, raw_file, member) as stream:
                yield stream
        elif member is not None:
            raise InputFileError(f"{path} is not a zip archive, so it has no member {member}")
        else:
            yield ModelStream(str(path), decompress_stream(raw_file), raw_file)


def list_metadata_paths(path: Path) -> list[Path]:
    """Return the possible paths of the TensorBoard projector's word file. qlsets writes the first."""
    stem = re.sub(r"(?i)\.tsv(\.\w+)?$", "", path.name)
    names = [f"{stem.removesuffix('_tensor')}_metadata.tsv"]
    for replacement in ("metadata", "meta"):
        name, substitution_count = re.subn(r"(?i)tensors?|vectors?|vecs?|embeddings?", replacement, stem)
        names += [f"{name}.tsv"] * bool(substitution_count)
    return [path.with_name(name) for name in names]


def find_metadata_file(path: Path) -> Path | None:
    """Return the existing word file of `path`, if `path` is a `.tsv`."""
    return (
        next(filter(Path.is_file, list_metadata_paths(path)), None) if get_extension(path) == ".tsv" else None
    )
