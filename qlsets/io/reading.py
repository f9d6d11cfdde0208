"""Opening input files, compressed or not, with errors that name the file."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO, cast
lazy from compression import bz2, gzip, lzma, zlib, zstd

from qlsets.core.errors import InputFileError, QlsError
from qlsets.io.file_copies import CopyReader, OverlayPath, copy_pipe, get_copy_key, is_pipe
from qlsets.io.paths import check_path, get_extension

MAX_LINE_LENGTH = 1 << 24
# Text is processed in blocks of about this many characters.
TEXT_BLOCK_SIZE = 1 << 20
# `SourceFile.first_lines` takes up to `_HEAD_LINE_COUNT` lines from the first `_HEAD_SEARCH_LIMIT`.
_HEAD_LINE_COUNT, _HEAD_SEARCH_LIMIT = 20, 220

_ENCODING_HINT = 'save it as UTF-8, or name its encoding, as in encoding="cp1252" or encoding="utf-16"'
_UTF16_HINT = 'if it is UTF-16, add encoding="utf-16-le" or encoding="utf-16-be"'


def _open_zstd(file: BinaryIO) -> Any:
    """Accept the largest window: dumps made with `zstd --long=31` exceed the default limit."""
    parameter = zstd.DecompressionParameter.window_log_max
    return zstd.open(file, options={parameter: parameter.bounds()[1]})


# By magic bytes. The lambdas defer the lazy imports.
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[BinaryIO], Any]] = {
    (b"\x1f\x8b",): lambda file: gzip.GzipFile(fileobj=file, mode="rb"),
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): lambda file: bz2.BZ2File(file),
    (b"\xfd7zXZ\x00",): lambda file: lzma.LZMAFile(file),
    # The second starts the skippable frame that pzstd writes first.
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): _open_zstd,
}


@contextmanager
def open_raw(path: Path, buffer_pipe: bool = False) -> Iterator[io.BufferedReader]:
    """Open a file's stored bytes. A read or decompression failure in the block raises `InputFileError`.

    With `buffer_pipe`, a pipe gives the same bytes on every call, and `-` is standard input.
    """
    check_path(path)
    try:
        copy = path.copies.get(get_copy_key(path)) if isinstance(path, OverlayPath) else None
        if copy is None and buffer_pipe and is_pipe(path):
            copy = copy_pipe(path)
        with io.BufferedReader(CopyReader(copy)) if copy else path.open("rb") as file:
            yield cast(io.BufferedReader, file)
    except FileNotFoundError as error:
        raise InputFileError(f"no such file: {path}") from error
    except EOFError as error:
        raise InputFileError(
            f"cannot read {path}: the file is truncated", "copy or download it again"
        ) from error
    except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputFileError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def decompress_stream(file: BinaryIO) -> BinaryIO:
    """Return a decompressing reader if the buffered `file` is gzip, bzip2, xz or zstd, and else `file`."""
    head = cast(io.BufferedReader, file).peek(10)
    for magic_bytes, open_decompressor in _DECOMPRESSORS.items():
        if head.startswith(magic_bytes):
            return cast(BinaryIO, open_decompressor(file))
    return file


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file's decompressed content."""
    with open_raw(path) as file:
        yield decompress_stream(file)


@contextmanager
def open_text(path: Path, encoding: str | None = None, newline: str | None = None) -> Iterator[TextIO]:
    """Open a file as text. The default `encoding` is UTF-8, with or without a byte-order mark."""
    with open_raw(path, buffer_pipe=True) as file, _decode_stream(file, path, encoding, newline) as stream:
        yield stream


@contextmanager
def _decode_stream(file: BinaryIO, path: Path, encoding: str | None, newline: str | None) -> Iterator[TextIO]:
    try:
        stream = io.TextIOWrapper(decompress_stream(file), encoding or "utf-8-sig", newline=newline)
    except LookupError as error:
        raise QlsError(f"unknown encoding {encoding}") from error
    try:
        yield stream
    except UnicodeError as error:
        raise _build_encoding_error(path, encoding) from error


def _build_encoding_error(path: Path, encoding: str | None, hint: str = _ENCODING_HINT) -> InputFileError:
    return InputFileError(f"{path} is not {encoding or 'UTF-8'} text", hint)


def decode_preview(head: bytes, encoding: str | None) -> str:
    """Decode a file's first bytes for format detection. Invalid ones are reported when the file is read."""
    try:
        return head.decode(encoding or "utf-8", "ignore").removeprefix("\ufeff")
    except LookupError as error:
        raise QlsError(f"unknown encoding {encoding}") from error


class LineBlock(NamedTuple):
    """Lines with their line endings, the number of the first, and the fraction of the file read so far."""

    lines: list[str]
    first_line_number: int
    progress: float


@dataclass(frozen=True)
class SourceFile:
    """An input file whose format has been detected. `format` is a key of `tables.reader.FILE_FORMATS`.

    `sheet` selects a workbook's sheet. `preview` is the start of the text. `content` is all the decompressed
    bytes of a small file, which is then not opened again.
    """

    path: Path
    format: str
    encoding: str | None
    sheet: str | int | None = None
    preview: str = field(default="", repr=False)
    content: bytes | None = field(default=None, repr=False)

    @property
    def extension(self) -> str:
        return get_extension(self.path)

    @cached_property
    def first_lines(self) -> list[str]:
        """The first few non-blank lines of a text file."""
        lines = next(self.read_lines(), LineBlock([], 1, 1.0)).lines
        return [line for line in lines[:_HEAD_SEARCH_LIMIT] if not line.isspace()][:_HEAD_LINE_COUNT]

    def read_bytes(self, max_size: int) -> bytes:
        """Return the decompressed content, which must not exceed `max_size` bytes."""
        if (content := self.content) is None:
            with open_raw(self.path, buffer_pipe=True) as file:
                content = decompress_stream(file).read(max_size + 1)
        if len(content) > max_size:
            raise InputFileError(f"{self.path} is one document of more than {max_size >> 20:,} MiB")
        return content

    def read_text(self, max_length: int) -> str:
        """Return the text with universal newlines, or at least `max_length` characters of it."""
        if self.content is None:
            with open_text(self.path, self.encoding) as stream:
                text = stream.read(max_length)
        else:
            try:
                text = self.content.decode(self.encoding or "utf-8")
            except UnicodeError as error:
                raise _build_encoding_error(self.path, self.encoding) from error
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text[:4]:
            raise _build_encoding_error(self.path, self.encoding, _UTF16_HINT)
        return text.removeprefix("\ufeff")

    def read_lines(self, *, small_blocks: bool = False) -> Iterator[LineBlock]:
        """Yield blocks of whole lines.

        `small_blocks` is for lines that will be split into cells, which then fit the CPU cache. The first
        block always has the full size, because a table's layout is detected from it.
        """
        path, encoding = self.path, self.encoding
        with open_raw(path, buffer_pipe=True) as file, _decode_stream(file, path, encoding, "") as stream:
            line_number, block_size, file_size = 1, TEXT_BLOCK_SIZE, os.fstat(file.fileno()).st_size
            while block := stream.read(block_size) + stream.readline(MAX_LINE_LENGTH + 1):
                if line_number == 1 and "\0" in (block := block.removeprefix("\ufeff"))[:2]:
                    raise _build_encoding_error(path, encoding, _UTF16_HINT)
                lines = split_lines(block)
                if lines and len(lines[-1]) > MAX_LINE_LENGTH:
                    message = f"the line is longer than {MAX_LINE_LENGTH:,} characters"
                    raise InputFileError(f"{path}, line {line_number + len(lines) - 1}: {message}")
                yield LineBlock(lines, line_number, file.tell() / file_size if file_size else 0.0)
                line_number += len(lines)
                block_size = TEXT_BLOCK_SIZE // 4 + 1 if small_blocks else TEXT_BLOCK_SIZE


def split_lines(text: str) -> list[str]:
    # `splitlines` is faster, but also splits at these characters.
    if any(map(text.__contains__, "\v\f\x1c\x1d\x1e\x85\u2028\u2029")):
        return io.StringIO(text, newline="").readlines()
    return text.splitlines(keepends=True)
