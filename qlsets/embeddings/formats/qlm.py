"""The native format: arrays in their in-memory layout, then JSON metadata. docs/models.md specifies it."""

import hashlib
import json
import mmap
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.errors import InputFileError
from qlsets.embeddings.auto_angle import calibrate_angle
from qlsets.embeddings.data import EmbeddingData
from qlsets.embeddings.frequency import WordFrequencies
from qlsets.embeddings.storage import NumberType, VectorArrays
from qlsets.embeddings.subwords import Subwords
from qlsets.embeddings.vocabulary import Vocabulary
from qlsets.io.reading import open_raw

MAGIC = b"\x89QLM\r\n\x1a\n"
# Version 2 adds subwords. A model without them is written as version 1, which every release reads.
VERSION = 2
_HEADER = struct.Struct("<8sI")
_TRAILER = struct.Struct("<II8s")
_ALIGNMENT = 64
_MATRIX_DTYPES = {"float32": "<f4", "int8": "i1"}
# The arrays after the matrix, in the order in which they are written and hashed.
_ARRAY_DTYPES = {"scales": "<f4", "text": "u1", "starts": "<u4", "keys": "<u8", "norms": "<f4"}
_ARRAY_DTYPES |= {"counts": "<i8", "subwords": "<f4"}


class QlmWriter:
    """Writes the matrix block by block, so that it need not fit in memory, and then the other arrays."""

    def __init__(self, file: BinaryIO, dtype: NumberType = "float32") -> None:
        self._file, self._dtype = file, dtype
        self._hash = hashlib.sha256()
        file.write(bytes(_ALIGNMENT))

    def write(self, block: Floats | Ints) -> None:
        self._hash.update(block.data)
        self._file.write(block.data)

    def map_matrix(self, shape: tuple[int, int]) -> Floats:
        """Memory-map the rows written so far."""
        self._file.flush()
        return np.asarray(np.memmap(self._file.name, _MATRIX_DTYPES[self._dtype], "r", _ALIGNMENT, shape))

    def finish_file(self, data: EmbeddingData, angle: float | None) -> None:
        """Write everything except the matrix. `angle` may be None only in a cache entry."""
        words, subwords, vectors = data.words, data.subwords, data.storage.arrays
        scales = vectors.scales if self._dtype == "int8" else None
        metadata: dict[str, Any] = {"dtype": self._dtype, "words": len(words), "dim": vectors.dim}
        metadata |= {"angle": angle, "origin": data.origin}
        extents = {"matrix": [_ALIGNMENT, vectors.stored.size]}
        keys = words.keys[words.keys.astype(np.uint32) < len(words)]
        arrays: list[Any] = [scales, words.text, words.starts, keys, vectors.norms, data.counts]
        if subwords:
            metadata |= {"ngrams": [subwords.min_n, subwords.max_n], "ngram_encoding": subwords.encoding}
            arrays.append(subwords.buckets.ravel())
        for name, array in zip(_ARRAY_DTYPES, arrays, strict=False):
            if array is not None:
                self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
                extents[name] = [self._file.tell(), len(array)]
                self.write(np.ascontiguousarray(array, _ARRAY_DTYPES[name]))
            if name == "text":
                metadata["digest"] = self._hash.hexdigest()
        metadata |= {"arrays": extents, "checksum": self._hash.hexdigest()}
        text = json.dumps(metadata, default=str).encode()
        self._file.write(text + _TRAILER.pack(len(text), zlib.crc32(text), MAGIC))
        self._file.seek(0)
        self._file.write(_HEADER.pack(MAGIC, VERSION if subwords else 1))


def write_qlm(
    data: EmbeddingData, get_angle: Callable[[], float], file: BinaryIO, dtype: NumberType | None
) -> None:
    """Write `data` as `dtype`, or in its storage type if `dtype` is None."""
    arrays = data.storage.arrays
    dtype = dtype or ("float32" if arrays.scales is None else "int8")
    if dtype == "int8" and arrays.scales is None:
        arrays = arrays.to_int8()
        angle = calibrate_angle(arrays, WordFrequencies(data.words, data.counts).order)
    else:
        angle = get_angle()
    writer = QlmWriter(file, dtype)
    for block in arrays.iter_blocks():
        writer.write(arrays.stored[block] if dtype == "int8" else arrays.get_vectors(block))
    writer.finish_file(data._replace(storage=arrays), angle)


def _read_metadata(buffer: bytes | mmap.mmap, path: Path) -> dict[str, Any]:
    if len(buffer) < _ALIGNMENT + _TRAILER.size or buffer[: len(MAGIC)] != MAGIC:
        raise ValueError("its header is incomplete")
    if (version := _HEADER.unpack_from(buffer)[1]) > VERSION:
        message = (
            f"{path} is from a newer qlsets: it has format version {version}, and this one reads {VERSION}"
        )
        raise InputFileError(message, "upgrade qlsets")
    end = len(buffer) - _TRAILER.size
    size, checksum, magic = _TRAILER.unpack_from(buffer, end)
    if magic != MAGIC:
        raise ValueError(f"it stops at byte {len(buffer):,} without its trailer, so it is probably truncated")
    if version < 1 or size > end or zlib.crc32(buffer[end - size : end]) != checksum:
        raise ValueError("its metadata does not match its checksum")
    return dict(json.loads(buffer[end - size : end]))


def _verify_checksum(arrays: dict[str, Any], checksum: str) -> None:
    digest = hashlib.sha256()
    for array in arrays.values():
        digest.update(array.data)
    if digest.hexdigest() != checksum:
        raise ValueError("its words or vectors do not match their checksum")


def _parse_arrays(buffer: bytes | mmap.mmap, metadata: dict[str, Any], verify: bool) -> EmbeddingData:
    row_count, dim, extents = metadata["words"], metadata["dim"], metadata["arrays"]
    arrays = {
        name: np.frombuffer(buffer, dtype, extents[name][1], extents[name][0])
        for name, dtype in {"matrix": _MATRIX_DTYPES[metadata["dtype"]], **_ARRAY_DTYPES}.items()
        if name in extents
    }
    words = Vocabulary(arrays["text"], arrays["starts"], arrays["keys"])
    sizes = {len(words), *(len(arrays[name]) for name in ("scales", "norms", "counts") if name in arrays)}
    if sizes != {row_count} or ("scales" in arrays) != (metadata["dtype"] == "int8"):
        raise ValueError("its array sizes are inconsistent")
    storage = VectorArrays(arrays["matrix"].reshape(row_count, dim), arrays["norms"], arrays.get("scales"))
    subwords = None
    if "subwords" in arrays:
        min_n, max_n = map(int, metadata["ngrams"])
        encoding = metadata.get("ngram_encoding", "utf-8")
        "".encode(encoding)  # raises LookupError for an unknown encoding
        subwords = Subwords(arrays["subwords"].reshape(-1, storage.dim), min_n, max_n, encoding)
    if verify:
        _verify_checksum(arrays, metadata["checksum"])
    origin, digest = dict(metadata["origin"]), str(metadata["digest"])
    angle = None if metadata["angle"] is None else float(metadata["angle"])
    return EmbeddingData(words, storage, origin, arrays.get("counts"), subwords, angle, digest)


def map_qlm(path: Path, *, verify: bool = False) -> EmbeddingData:
    """Memory-map `path`, in constant time unless `verify` reads it in full to check its checksum."""
    with open_raw(path) as file:
        buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(1) else b""
    try:
        return _parse_arrays(buffer, _read_metadata(buffer, path), verify)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        cause = error if type(error) is ValueError else "its metadata does not describe a model"
        raise InputFileError(f"{path} is damaged: {cause}", "copy, download or save it again") from error
