"""Opening a vector file. A large file is converted to `.qlm`, or verified, only once."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from qlsets.core.cache_directory import get_cache_directory
from qlsets.core.errors import QlsError, emit_warning
from qlsets.embeddings.data import EmbeddingData
from qlsets.embeddings.formats.qlm import MAGIC, map_qlm
from qlsets.embeddings.formats.source import find_metadata_file
from qlsets.io.paths import get_file_version
from qlsets.io.reading import open_raw
from qlsets.io.writing import WriteError, write_atomically
from qlsets.version import VERSION

# A cached model opens without importing the readers.
lazy from qlsets.embeddings.formats.conversion import ModelConverter

BUNDLED_MODEL_PATH = Path(__file__).parents[2] / "data" / "default.qlm"
MIN_CACHED_BYTES = 2_000_000
_DEFAULT_CACHE_GB = 20
_TEMPORARY_FILE_TIMEOUT = 3600  # seconds
_PAGE_SIZE = 4096


def _get_cache_capacity() -> float:
    """Return the maximum total size of the cache entries, in bytes."""
    setting = os.environ.get("QLSETS_CACHE_GB") or str(_DEFAULT_CACHE_GB)
    with suppress(ValueError):
        if float(setting) >= 0:
            return float(setting) * 1e9
    raise QlsError(f"QLSETS_CACHE_GB must be a number of gigabytes, not {setting}")


def _hash_values(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def _read_cache_validator(path: Path) -> object:
    """Return the file's version and its first and last page, because some timestamps are too coarse."""
    with open_raw(path) as file:
        first_page = file.read(_PAGE_SIZE)
        file.seek(max(0, path.stat().st_size - _PAGE_SIZE))
        return get_file_version(path), first_page, file.read()


class ModelCacheEntry:
    """The cache entry for the current version of the file `source`, read with `options`."""

    def __init__(self, source: Path, *options: object) -> None:
        validators = [_read_cache_validator(path) for path in (source, find_metadata_file(source)) if path]
        self._source = source
        self._key = _hash_values(os.path.realpath(source), options)
        self._directory = get_cache_directory() / "converted"
        self._path = self._directory / f"{self._key}-{_hash_values(validators, VERSION)}.qlm"
        # The entry gets this mtime, so that a later write is detected. Its atime is its last use.
        self._expected_mtime = max(0, int(source.stat().st_mtime)) // 2 * 2

    def _is_valid(self) -> bool:
        try:
            return self._path.stat().st_mtime == self._expected_mtime
        except OSError:
            return False

    def _mark_used(self) -> None:
        with suppress(OSError):
            os.utime(self._path, (time.time(), self._expected_mtime))

    def _write_entry(self, write: Callable[[BinaryIO], object]) -> None:
        try:
            self._directory.parent.mkdir(parents=True, exist_ok=True)
            self._directory.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise WriteError(f"cannot write {self._directory}: {error.strerror}") from error
        with write_atomically(self._path, "replace") as file:
            write(file)
        self._mark_used()

    def _evict_entries(self) -> None:
        """Delete this file's stale entries, orphaned temporary files, and then the least recently used."""
        entries = []
        for path in self._directory.glob("*"):
            with suppress(OSError):  # another process may be evicting too
                status = path.stat()
                is_stale = path != self._path and path.name.startswith(self._key)
                if is_stale or (
                    path.suffix == ".tmp" and time.time() - status.st_mtime > _TEMPORARY_FILE_TIMEOUT
                ):
                    path.unlink()
                elif path.suffix == ".qlm":
                    entries.append((status.st_atime, max(_PAGE_SIZE, status.st_size), path))
        capacity = _get_cache_capacity()
        for _, size, path in sorted(entries, reverse=True):
            if size <= capacity:
                capacity -= size
            else:
                with suppress(OSError):
                    path.unlink()

    def open_converted(self, write: Callable[[BinaryIO], None]) -> EmbeddingData:
        """Map the converted model. On a cache miss, `write` creates it first."""
        if self._is_valid():
            self._mark_used()
            with suppress(QlsError):
                return map_qlm(self._path)
        self._write_entry(write)
        try:
            return map_qlm(self._path)
        except QlsError as error:
            raise WriteError(error.message) from error
        finally:
            self._evict_entries()

    def open_verified(self) -> EmbeddingData:
        """Map the source, a `.qlm` file. An empty entry records that its checksum has been verified."""
        is_verified = self._is_valid()
        data = map_qlm(self._source, verify=not is_verified)
        if is_verified:
            self._mark_used()
        else:
            with suppress(WriteError):
                self._write_entry(lambda file: None)
                self._evict_entries()
        return data


def _inspect_file(path: Path) -> tuple[bool, int]:
    """Return whether `path` is a `.qlm`, and its size. A pipe is not read, and has size 0."""
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110
        return False, 0
    with open_raw(path) as file:
        return file.read(4) == MAGIC[:4], os.fstat(file.fileno()).st_size


def _convert_file(path: Path, size: int, *options: Any) -> EmbeddingData:
    if size < MIN_CACHED_BYTES or _get_cache_capacity() == 0:
        return ModelConverter(path, *options).read_data()
    try:
        entry = ModelCacheEntry(path, *options)
        return entry.open_converted(lambda file: ModelConverter(path, *options).write_qlm(file))
    except WriteError as error:
        data = ModelConverter(path, *options).read_data()
        emit_warning(
            f"{path.name} will be parsed on every load ({error.message}); "
            "set QLSETS_CACHE to another directory"
        )
        return data


def open_vector_file(
    path: Path, limit: int | None, member: str | None, encoding: str | None
) -> EmbeddingData:
    """Read the model in `path`. A `.qlm` is mapped in full, regardless of `limit`."""
    is_qlm, size = _inspect_file(path)
    try:
        if is_qlm and member is None:
            if path == BUNDLED_MODEL_PATH or size < MIN_CACHED_BYTES:
                return map_qlm(path, verify=path != BUNDLED_MODEL_PATH)
            return ModelCacheEntry(path).open_verified()
        data = _convert_file(path, size, limit, member, encoding)
    except MemoryError as error:
        hint = "limit= reads only the first words"
        raise QlsError(f"there is not enough memory to load {path}", hint) from error
    for warning in data.origin.get("warnings", []):
        emit_warning(f"{path}: {warning}")
    return data
