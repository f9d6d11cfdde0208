"""Zip and tar archives, and the limits on the unpacked size of archives and office files.

Nothing is extracted by name: a member is copied to an anonymous temporary file.
"""

import io
import posixpath
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple
lazy import tarfile
lazy import zipfile

from qlsets.core.errors import InputFileError
from qlsets.io.file_copies import FileCopy, OverlayPath, get_copy_key
from qlsets.io.paths import select_user_files
from qlsets.io.reading import decompress_stream, open_raw

MAX_UNPACKED_SIZE = 2 << 30
# A document's XML is parsed into a tree, which takes many times its size.
MAX_MARKUP_SIZE = 64 << 20


class ArchiveMember(NamedTuple):
    """`path` reads the member's copy. `member_count` is that of its archive."""

    name: str
    path: Path
    member_count: int


def check_unpacked_size(path: Path, size: int, max_size: int = MAX_UNPACKED_SIZE) -> None:
    if size > max_size:
        hint = "extract an archive and pass its directory, and save a workbook as CSV or a document as text"
        raise InputFileError(f"{path} unpacks to more than the limit of {max_size >> 20:,} MiB", hint)


def _copy_to_overlay(path: Path, stream: IO[bytes]) -> Path:
    return OverlayPath(path, copies={get_copy_key(path): FileCopy(stream)})


def make_seekable(path: Path) -> Path:
    """Return `path` or, if the file is compressed, an equal path that reads a decompressed copy."""
    with open_raw(path, buffer_pipe=True) as file:
        if (stream := decompress_stream(file)) is file:
            return path
        check_unpacked_size(path, stream.seek(MAX_UNPACKED_SIZE + 1))
        stream.seek(0)
        return _copy_to_overlay(path, stream)


def iter_zip_members(path: Path) -> Iterator[ArchiveMember]:
    with open_raw(path, buffer_pipe=True) as file:
        try:
            archive = zipfile.ZipFile(file)
            check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
            members = {
                _decode_zip_name(member): member
                for member in archive.infolist()
                if not member.is_dir() and not stat.S_ISLNK(member.external_attr >> 16)
            }
            yield from _copy_members(path, members, archive.open)
        # A RuntimeError reports encryption, or an unsupported compression method.
        except (zipfile.BadZipFile, RuntimeError, UnicodeError) as error:
            reason = "it is encrypted" if "encrypted" in str(error) else error
            hint = "extract it, and pass its directory"
            raise InputFileError(f"cannot read {path} as a zip archive: {reason}", hint) from error


def _decode_zip_name(member: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without setting the flag for it, so zipfile decodes them as cp437."""
    try:
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def iter_tar_members(path: Path) -> Iterator[ArchiveMember]:
    try:
        # The headers are checked first, so that an oversized archive is refused before it is copied.
        with open_raw(path, buffer_pipe=True) as file:
            members, total_size = {}, 0
            for member in tarfile.TarFile(fileobj=decompress_stream(file)):
                check_unpacked_size(path, total_size := total_size + member.size + tarfile.BLOCKSIZE)
                if member.isfile() or member.islnk():
                    members[member.name] = member
        with open_raw(make_seekable(path), buffer_pipe=True) as file:
            archive = tarfile.TarFile(fileobj=file)
            yield from _copy_members(
                path, members, lambda member: archive.extractfile(member) or io.BytesIO()
            )
    # A KeyError reports a hard link without its target.
    except (tarfile.TarError, KeyError) as error:
        raise InputFileError(f"cannot read {path} as a tar archive: {error}") from error


def _copy_members(
    path: Path, members: dict[str, Any], open_member: Callable[[Any], IO[bytes]]
) -> Iterator[ArchiveMember]:
    """Yield the members that a directory would list, in the same order."""
    members = {posixpath.normpath(f"/{name}").lstrip("/"): member for name, member in members.items()}
    visible_names = (name for name in members if "/." not in f"/{name}" and not name.startswith("__MACOSX/"))
    names = select_user_files(path, visible_names)
    for name in names:
        with open_member(members[name]) as stream:
            member_path = _copy_to_overlay(path / name, stream)
        yield ArchiveMember(name, member_path, len(names))
