"""fastText's `.bin` models. A word's vector is the mean of its own row and its character n-grams' rows."""

import mmap
import struct
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats, Ints, iter_blocks
from qlsets.core.errors import InputFileError
from qlsets.embeddings.formats.row_filter import VectorBlock
from qlsets.embeddings.formats.source import ModelStream
from qlsets.embeddings.subwords import Subwords

_MAGIC = struct.pack("<i", 793712314)
_MAX_VERSION = 12
_MAX_NGRAM_LENGTH = 100
_MAX_WORD_BYTES = 1 << 16
_SETTINGS = struct.Struct("<12id")
# What follows a word: its terminator, its count and its entry type.
_ENTRY = struct.Struct("<xqx")
# fastText gives this token no n-grams.
_END_OF_SENTENCE = b"</s>"


class _FastTextModel(NamedTuple):
    words: list[bytes]
    counts: Ints
    word_rows: Floats
    subwords: Subwords | None


def is_fasttext(head: bytes) -> bool:
    if head.startswith(_MAGIC):
        return True
    if len(head) < _SETTINGS.size:
        return False
    # Early releases wrote no magic bytes, so test that the settings are in range.
    dim, window, _, _, _, _, loss, model, *_ = _SETTINGS.unpack_from(head)
    return bool(0 < dim < 1 << 16 and 0 < window < 1 << 16 and 1 <= loss <= 4 and 1 <= model <= 3)


def _map_stream(stream: ModelStream) -> mmap.mmap:
    """Map the file or, if it is compressed or piped, a temporary copy. The mapping outlives either."""
    if stream.is_mappable:
        return mmap.mmap(stream.file.fileno(), 0, access=mmap.ACCESS_READ)
    with tempfile.TemporaryFile() as file:
        file.writelines(stream.iter_chunks(1 << 20))
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _read_fields(data: mmap.mmap, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, data.read(struct.calcsize(layout)))


def _read_vocabulary(data: mmap.mmap, word_count: int) -> tuple[list[bytes], Ints]:
    words: list[bytes] = []
    counts: list[int] = []
    for _ in range(word_count):
        start = data.tell()
        if (end := data.find(b"\0", start, start + _MAX_WORD_BYTES + 1)) < 0:
            raise ValueError
        words.append(data.read(end - start))
        counts += _ENTRY.unpack(data.read(_ENTRY.size))
    return words, np.array(counts, np.int64)


def _read_matrix(data: mmap.mmap) -> Floats:
    """A view of the file, which need not be aligned."""
    row_count, dim = _read_fields(data, "<2q")
    if min(row_count, dim) < 0:
        raise ValueError
    matrix = np.frombuffer(data, "<f4", row_count * dim, data.tell()).reshape(row_count, dim)
    data.seek(matrix.nbytes, 1)
    return matrix


def _parse_model(data: mmap.mmap, name: str, encoding: str) -> _FastTextModel:
    has_magic = data[:4] == _MAGIC
    section = "settings"
    try:
        if has_magic and (version := _read_fields(data, "<2i")[1]) > _MAX_VERSION:
            raise InputFileError(
                f"{name} has fastText format version {version}; the maximum is {_MAX_VERSION}"
            )
        dim, *_, bucket_count, min_n, max_n, _, _ = _read_fields(data, _SETTINGS.format)
        if dim < 1 or bucket_count < 0:
            raise ValueError
        if max_n > _MAX_NGRAM_LENGTH:
            raise InputFileError(f"{name} has fastText's maxn={max_n}; the maximum is {_MAX_NGRAM_LENGTH}")
        section = "vocabulary"
        word_count, _, label_count, _ = _read_fields(data, "<3iq")
        pruned_count = _read_fields(data, "<q")[0] if has_magic else 0
        words, counts = _read_vocabulary(data, word_count)
        data.seek(8 * max(0, pruned_count), 1)
        section = "vectors"
        if (has_magic and _read_fields(data, "<?")[0]) or label_count:
            hint = "write its vectors as text with fastText's print-word-vectors, and load that"
            raise InputFileError(f"{name} is a supervised or quantised fastText model", hint)
        matrix = _read_matrix(data)
        if matrix.shape != (len(words) + bucket_count, dim):
            raise ValueError
        # The output matrix is not needed, but a truncated one shows an incomplete download.
        data.seek(1 if has_magic else 0, 1)
        _read_matrix(data)
    except (struct.error, ValueError, OverflowError) as error:
        message = (
            f"{name}, byte {data.tell():,}: this fastText model is truncated or damaged in its {section}"
        )
        raise InputFileError(message, "copy or download it again") from error
    has_ngrams = bucket_count > 0 and max_n >= max(1, min_n)
    subwords = Subwords(matrix[len(words) :], min_n, max_n, encoding) if has_ngrams else None
    return _FastTextModel(words, counts, matrix[: len(words)], subwords)


def read_fasttext(stream: ModelStream, encoding: str) -> Iterator[VectorBlock]:
    """The vocabulary's vectors in blocks. Their `subwords` are a view of the file."""
    model = _parse_model(_map_stream(stream), stream.name, encoding)
    has_counts = np.all(model.counts > 0)
    for block in iter_blocks(*model.word_rows.shape):
        words, vectors = model.words[block], model.word_rows[block].copy()
        if model.subwords:
            # The caller drops non-finite vectors, with a warning that names their words.
            with np.errstate(over="ignore", invalid="ignore"):
                sums, ngram_counts = model.subwords.sum_ngrams(words)
                sums += vectors
                has_ngrams = np.array([word != _END_OF_SENTENCE for word in words])
                divisors = (ngram_counts + 1).astype(np.float32)
                np.divide(sums, divisors[:, None], out=vectors, where=has_ngrams[:, None])
        decoded_words = [word.decode(encoding, "surrogateescape") for word in words]
        yield VectorBlock(decoded_words, vectors, model.counts[block] if has_counts else None, model.subwords)
