"""Saving a model in the format that the path's extension selects."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, get_args

from qlsets.core.errors import QlsError
from qlsets.core.progress import Progress, report_progress
from qlsets.embeddings.data import EmbeddingData
from qlsets.embeddings.formats.qlm import write_qlm
from qlsets.embeddings.formats.source import list_metadata_paths
from qlsets.embeddings.storage import NumberType
from qlsets.io.writing import ExistingPolicy, may_write, write_atomically

_MAX_WORD_LENGTH = 1000
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb", preset=1),  # noqa: SIM115
}
_WORD2VEC_EXTENSIONS = (".bin", ".txt", ".vec")
_WHITESPACE = re.compile(r"\s", re.ASCII)
# The projector skips blank lines.
_INVALID_TSV_WORD = re.compile(r"[\t\r\n]|\A\s+\Z")


def _split_extensions(path: Path) -> tuple[str, str]:
    """Return the format extension, and the compression extension or ""."""
    suffix = path.suffix.lower()
    return (Path(path.stem).suffix.lower(), suffix) if suffix in _COMPRESSORS else (suffix, "")


def check_model_path(path: Path, dtype: NumberType | None = None) -> None:
    """Raise `QlsError` unless `path`'s extension is a supported format that can hold `dtype`."""
    extension, compression = _split_extensions(path)
    if extension not in _WORD2VEC_EXTENSIONS and (compression or extension not in (".qlm", ".tsv")):
        hint = (
            "end it in .qlm; in .tsv for the TensorBoard projector; or, for word2vec's formats, in .bin, "
            ".txt or .vec, which may add .gz, .bz2 or .xz"
        )
        raise QlsError(f"cannot save a model under the name {path.name}", hint)
    if dtype not in (None, *get_args(NumberType)):
        raise QlsError(f"dtype must be float32 or int8, not {dtype}")
    if dtype == "int8" and extension != ".qlm":
        raise QlsError(f"only a .qlm file can hold int8, and {path.name} is not one")


def list_model_files(path: Path) -> list[Path]:
    """Return the files that saving to `path` writes."""
    return [path, list_metadata_paths(path)[0]] if _split_extensions(path)[0] == ".tsv" else [path]


def _check_words(data: EmbeddingData, path: Path, invalid_pattern: re.Pattern[str]) -> None:
    for word in data.words:
        if invalid_pattern.search(word) or len(word) > _MAX_WORD_LENGTH:
            cause = (
                "contains whitespace"
                if len(word) <= _MAX_WORD_LENGTH
                else f"has over {_MAX_WORD_LENGTH:,} characters"
            )
            message = (
                f"cannot save {path}: the word {word[:60]!r} {cause}, and would not be read back the same"
            )
            raise QlsError(message, "save it as .qlm, which holds any word")


def _serialize_rows(data: EmbeddingData, extension: str, task: str) -> Iterator[bytes]:
    arrays = data.storage.arrays
    if extension != ".tsv":
        yield b"%d %d\n" % (len(data.words), arrays.dim)
    # Nine digits round-trip any float32. A decimal point shows that a .tsv's first column is not words.
    row_format = (
        b"\t".join([b"%#.9g"] + [b"%.9g"] * (arrays.dim - 1))
        if extension == ".tsv"
        else b" %.9g" * arrays.dim
    )
    for block in arrays.iter_blocks():
        vectors = arrays.get_vectors(block)
        if extension == ".bin":
            rows = (b" " + vector.tobytes() for vector in vectors)
        else:
            rows = (row_format % tuple(vector.tolist()) for vector in vectors)
        words = [""] * len(vectors) if extension == ".tsv" else data.words[block]
        yield b"".join(word.encode() + row + b"\n" for word, row in zip(words, rows, strict=True))
        report_progress(Progress(task, block.stop, len(data.words)))


def save_model(
    data: EmbeddingData,
    get_angle: Callable[[], float],
    path: Path,
    existing: ExistingPolicy,
    dtype: NumberType | None,
) -> None:
    check_model_path(path, dtype)
    extension, compression = _split_extensions(path)
    paths = list_model_files(path)
    if not all(may_write(output_path, existing) for output_path in paths):
        return
    if extension != ".qlm":
        _check_words(data, path, _INVALID_TSV_WORD if extension == ".tsv" else _WHITESPACE)
    with ExitStack() as stack:
        # Both files of a .tsv pair are complete before either is renamed.
        file, *metadata_files = (
            stack.enter_context(write_atomically(output_path, existing)) for output_path in paths
        )
        for metadata_file in metadata_files:
            metadata_file.writelines(f"{word}\n".encode() for word in data.words)
        if extension == ".qlm":
            write_qlm(data, get_angle, file, dtype)
        else:
            with _COMPRESSORS.get(compression, nullcontext)(file) as stream:
                stream.writelines(_serialize_rows(data, extension, f"writing {path.name}"))
            file.flush()
