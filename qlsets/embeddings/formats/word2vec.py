"""Reading word2vec's text and binary formats, and their variants: GloVe and fastText's `.vec`."""

import codecs
import io
import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from operator import itemgetter
from pathlib import Path

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.core.errors import InputFileError, format_count
from qlsets.embeddings.formats.row_filter import VectorBlock
from qlsets.embeddings.formats.source import ModelStream
from qlsets.embeddings.formats.text_rows import (
    MAX_LINE_BYTES,
    count_numbers,
    read_text_rows,
)
from qlsets.embeddings.formats.vector_tables import detect_layout, read_table_rows

_MAX_WORD_BYTES = 1 << 16
_MAX_PHRASE_BYTES = 200
# A row is plausible if each of its first `_SAMPLE_DIM` values is zero or has a magnitude in this range.
_SAMPLE_DIM = 8
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-17, 1e10
_BINARY_TRANSFER_HINT = (
    "copy or download it again, as a binary file; a change of line ends alters its numbers"
)
_PHRASE_TOKEN = re.compile(rb"[^\0- \x7f]* ")


def _is_plausible_vector(data: bytes, start: int, count: int) -> bool:
    if start + 4 * count > len(data):
        return False
    return all(
        value == 0 or _MIN_MAGNITUDE < abs(value) < _MAX_MAGNITUDE
        for value in struct.unpack_from(f"<{count}f", data, start)
    )


def _find_phrase_end(data: bytes, start: int, dim: int) -> int:
    """Return the offset of the vector, given `start`, the offset after the first space in its row.

    gensim writes words with spaces in this format, which cannot escape them. Such a word is detected because
    text or misaligned floats decode to implausibly large or small values.
    """
    if _is_plausible_vector(data, start, min(dim, _SAMPLE_DIM)):
        return start
    end = start
    while token := _PHRASE_TOKEN.match(data, end, start + _MAX_PHRASE_BYTES):
        end = token.end()
        if _is_plausible_vector(data, end, dim):
            return end
    return start


def _split_rows_with_phrases(data: bytes, dim: int, stop: int) -> list[bytes]:
    words, offset = [], 0
    while (
        space := data.find(b" ", offset, offset + _MAX_WORD_BYTES + 1)
    ) >= 0 and space + 1 + 4 * dim <= stop:
        start = space + 1
        # A row between two newlines is complete, even if its values are implausible.
        if not (data[offset] == ord("\n") and data.startswith(b"\n", start + 4 * dim)):
            start = _find_phrase_end(data, start, dim)
        words.append(data[offset:start])
        offset = start + 4 * dim
    return words


def _extract_vectors(data: bytes, words: list[bytes], dim: int) -> tuple[Floats, int]:
    """Return the vectors that follow `words` in `data`, and the end offset of the last."""
    if not words:
        return np.zeros((0, dim), np.float32), 0
    ends = np.cumsum(np.fromiter(map(len, words), np.intp, len(words)) + 4 * dim)
    windows = np.ndarray(len(data) - 4 * dim + 1, f"V{4 * dim}", data, strides=(1,))
    return windows[ends - 4 * dim].view("<f4").reshape(-1, dim), int(ends[-1])


def read_binary_rows(
    chunks: Iterable[bytes], dim: int, name: str, declared_count: int, offset: int
) -> Iterator[tuple[list[bytes], Floats]]:
    """Yield blocks of words and vectors. The header has `offset` bytes, and gives `declared_count` rows."""
    row_pattern = re.compile(rb"(?s)([^ ]{0,%d}+ ).{%d}|.+" % (_MAX_WORD_BYTES, 4 * dim))
    # The header's newline precedes the first row.
    data, offset, row_count = b"\n", offset - 1, 0
    for chunk in chain(chunks, [b""]):
        data += chunk
        # Before the end of the file, reserve enough bytes for the last word to be a phrase.
        stop = max(0, len(data) - _MAX_PHRASE_BYTES) if chunk else len(data)
        words = list(filter(None, row_pattern.findall(data, 0, stop)))
        matrix, end = _extract_vectors(data, words, dim)
        sample = np.abs(matrix[:, :_SAMPLE_DIM])
        with np.errstate(invalid="ignore"):
            is_plausible = np.all((sample == 0) | ((sample > _MIN_MAGNITUDE) & (sample < _MAX_MAGNITUDE)))
        if not is_plausible:
            words = _split_rows_with_phrases(data, dim, stop)
            matrix, end = _extract_vectors(data, words, dim)
        first_bytes = bytes(map(itemgetter(0), words))
        if len(first_bytes) + 1 < 2 * first_bytes.count(b"\n") < 2 * len(first_bytes):
            row_number = row_count + len(first_bytes) - len(first_bytes.lstrip(b"\n"))
            message = f"{name} is damaged: unlike the others, row {row_number:,} does not end in a newline"
            raise InputFileError(message, _BINARY_TRANSFER_HINT)
        yield list(map(bytes.strip, words, repeat(b" \n"))), matrix
        data, offset, row_count = data[end:], offset + end, row_count + len(words)
        if len(data) > _MAX_WORD_BYTES + 4 * dim + 1 + _MAX_PHRASE_BYTES:
            raise InputFileError(
                f"{name}, byte {offset:,}: row {row_count + 1:,} does not begin with a word; it is damaged"
            )
    if data.strip():
        raise InputFileError(
            f"{name}, byte {offset:,}: the file ends inside row {row_count + 1:,}; "
            f"its header says {declared_count:,} binary rows of {dim:,} numbers, "
            f"and {row_count:,} are complete",
            "the file is truncated, or the header is wrong; copy or download it again",
        )


_MAX_DIM = 1 << 16
_CHUNK_SIZE = 1 << 20
_SAMPLE_LINE_COUNT = 20
_HEADER = re.compile(rb"\s*+(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*(?:\n|\Z)")
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1f]")


class _Utf8Transcoder(io.RawIOBase):
    """The text of `stream`, transcoded to UTF-8 with LF newlines."""

    def __init__(self, stream: ModelStream, encoding: str) -> None:
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._file, self._pending_bytes = stream.file, self._transcode_bytes(stream.head)

    def _transcode_bytes(self, data: bytes) -> bytes:
        return self._decoder.decode(data, final=not data).encode(errors="surrogateescape")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._pending_bytes = self._pending_bytes or self._transcode_bytes(self._file.read(_CHUNK_SIZE))
        size = min(len(buffer), len(self._pending_bytes))
        buffer[:size], self._pending_bytes = self._pending_bytes[:size], self._pending_bytes[size:]
        return size


def _normalize_stream(stream: ModelStream, encoding: str) -> str:
    """Make `stream` ASCII-compatible with LF line ends, and return its resulting encoding."""
    is_wide = " ".encode(encoding).removeprefix(codecs.BOM_UTF8) != b" "
    if not is_wide and stream.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputFileError(f"{stream.name} is UTF-16 text", 'load it with encoding="utf-16"')
    if is_wide or re.match(rb"[^\n\r]*+\r+[^\n\r]", stream.head):
        stream.file = io.BufferedReader(_Utf8Transcoder(stream, encoding))
        stream.head, stream.size, encoding = stream.file.read(_CHUNK_SIZE), None, "utf-8"
    stream.head = stream.head.removeprefix(codecs.BOM_UTF8)
    if stream.head.count(b"\n") < 4:
        stream.extend_head(MAX_LINE_BYTES)
    return encoding


def _sample_lines(head: bytes) -> list[bytes]:
    lines = [line for line in islice(io.BytesIO(head), 10_000) if line.strip()][:_SAMPLE_LINE_COUNT]
    # The last line of `head` may be incomplete.
    return lines[:-1] if len(lines) > 1 and not lines[-1].endswith(b"\n") else lines


def _is_text(head: bytes) -> bool:
    lines = _sample_lines(head)
    if 2 * sum(count_numbers(line.rstrip()[-80:].replace(b",", b".")) > 0 for line in lines) > len(lines):
        return True
    # Malformed text. A short run of binary floats could pass this test by chance.
    return (
        len(head) > 256
        and head.isascii()
        and not _CONTROL_BYTE.search(head)
        and head.count(b" ") > 2 * head.count(b"\n")
    )


def _infer_dim(stream: ModelStream) -> int:
    lines = _sample_lines(stream.head)
    if not lines:
        raise InputFileError(f"{stream.name} is empty except for whitespace")
    widths = Counter(map(count_numbers, lines))
    dim = max(widths, key=lambda width: (widths[width], width > 1))
    if dim > 1:
        return dim
    if _CONTROL_BYTE.search(stream.head[:1000]):
        hint = "qlsets reads .qlm, word2vec, GloVe and fastText files; binary word2vec needs its header line"
        raise InputFileError(f"{stream.name} is not a model in a format that qlsets reads", hint)
    excerpt = lines[0].strip()[:60].decode(errors="replace")
    if len(re.findall(rb"\d[,;\t]", lines[-1])) > 1:
        hint = "in a table of vectors, the word comes first and only numbers follow it"
    else:
        hint = f'if it is a corpus, make a model from it with: train "{stream.name}"'
    message = f"{stream.name} is text, not a model: its lines are not a word followed by a vector"
    raise InputFileError(f"{message} (the first begins {excerpt!r})", hint)


def _check_capacity(stream: ModelStream, count: int, dim: int, bytes_per_number: int) -> None:
    """Reject a large file early if `count` is over twice its capacity. Smaller mismatches show on reading."""
    if stream.size is not None and stream.size > _CHUNK_SIZE:
        capacity = stream.size // (dim * bytes_per_number)
        if count > 2 * capacity:
            raise InputFileError(
                f"{stream.name}, line 1: the header declares {format_count(count, 'word')} "
                f"of {dim:,} numbers, but the file's {stream.size:,} bytes can hold at most {capacity:,}",
                "the file is truncated, or the header is wrong; copy or download it again",
            )


def _decode_words(words: list[bytes], encoding: str) -> list[str]:
    decoded_words = b"\n".join(words).decode(encoding, "surrogateescape").split("\n")
    return (
        decoded_words
        if len(decoded_words) == len(words)
        else [word.decode(encoding, "surrogateescape") for word in words]
    )


def _check_dim(dim: int, name: str) -> int:
    if not 0 < dim <= _MAX_DIM:
        raise InputFileError(f"{name}, line 1: a model has 1 to {_MAX_DIM:,} dimensions, not {dim:,}")
    return dim


def _read_rows_after_header(
    stream: ModelStream, header: re.Match[bytes], limit: int | None
) -> Iterator[tuple[list[bytes], Floats]]:
    """Yield the rows that follow `header`, which declares their count and dimension."""
    name, count, dim = stream.name, int(header[1]), _check_dim(int(header[2]), stream.name)
    stream.head = stream.head[header.end() :]
    is_binary = not _is_text(stream.head)
    _check_capacity(stream, min(count, limit or count), dim, 4 if is_binary else 2)
    if not is_binary:
        blocks = read_text_rows(stream.iter_chunks(_CHUNK_SIZE), dim, name, header[0].count(b"\n") + 1)
    elif header[0].endswith(b"\r\n") and stream.head.count(b"\n") == stream.head.count(b"\r\n"):
        raise InputFileError(
            f"{name} is damaged: it is binary, and each LF in it has become CR LF", _BINARY_TRANSFER_HINT
        )
    else:
        blocks = read_binary_rows(stream.iter_chunks(_CHUNK_SIZE), dim, name, count, header.end())
    row_count, last_word = 0, b""
    for words, matrix in blocks:
        row_count, last_word = row_count + len(words), words[-1] if words else last_word
        yield words, matrix
    # GloVe's -write-header does not count the <unk> row that it appends.
    if row_count != count and (row_count, last_word) != (count + 1, b"<unk>"):
        hint = "the file is truncated, or the header is wrong" if row_count < count else "correct the header"
        cause = f"the header says {format_count(count, 'word')}, but the file holds {row_count:,}"
        raise InputFileError(f"{name}, line 1: {cause}", hint)


def read_word2vec(stream: ModelStream, path: Path, encoding: str, limit: int | None) -> Iterator[VectorBlock]:
    name, encoding = stream.name, _normalize_stream(stream, encoding)
    if header := _HEADER.match(stream.head):
        blocks = _read_rows_after_header(stream, header, limit)
    elif (lines := _sample_lines(stream.head)) and (layout := detect_layout(lines, name)):
        _check_dim(layout.dim, name)
        blocks = read_table_rows(stream.iter_chunks(_CHUNK_SIZE), layout, name, path)
    else:
        dim = _check_dim(_infer_dim(stream), name)
        blocks = read_text_rows(stream.iter_chunks(_CHUNK_SIZE), dim, name, 1)
    for words, matrix in blocks:
        yield VectorBlock(_decode_words(words, encoding), matrix)
