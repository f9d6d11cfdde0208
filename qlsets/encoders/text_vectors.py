"""One vector for each whole text, from an encoder. A transformer's vectors are cached on disk."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path
lazy import sqlite3
lazy import tempfile

import numpy as np

from qlsets.core.arrays import Floats, normalize_rows
from qlsets.core.cache_directory import get_cache_directory
from qlsets.core.errors import emit_warning
from qlsets.core.progress import Progress, report_progress, route_progress
from qlsets.embeddings.embedding import Embedding
from qlsets.io.writing import WriteError

# Vectors are committed in chunks of this many texts, so an interruption loses at most one chunk.
_CHUNK_SIZE = 128
# The seconds to wait for another process's transaction.
_LOCK_TIMEOUT = 60
# A tokenizer is not thread-safe, and a network already uses every core.
_encoder_lock = threading.Lock()


def _pool_tokens(encoder: Embedding, texts: Sequence[str]) -> Floats:
    vectors = np.zeros((len(texts), encoder.dim), np.float32)
    # The caller reports the progress of all chunks as one task.
    with _encoder_lock, route_progress(lambda _: None):
        for vector, tokens in zip(vectors, encoder.encode(texts), strict=True):
            vector += tokens.vectors.sum(axis=0)
    return normalize_rows(vectors)


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class _VectorCache:
    """A SQLite database from the SHA-256 hash of a text to its vector under `encoder`. It has no texts."""

    def __init__(self, encoder: Embedding) -> None:
        self._encoder = encoder
        self._path = get_cache_directory() / "texts" / f"{encoder.digest}.sqlite"
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._write_vectors([])
        except (OSError, WriteError) as error:
            emit_warning(f"text vectors are cached only until exit: {error}")
            self._directory = tempfile.TemporaryDirectory()
            self._path = Path(self._directory.name, self._path.name)
            self._write_vectors([])

    def _run_transaction[T](self, run_statements: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with closing(sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT)) as connection, connection:
                return run_statements(connection)
        except sqlite3.Error as error:
            raise WriteError(f"cannot use the cache {self._path}: {error}", "it is safe to delete") from error

    def _write_vectors(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        def insert_rows(connection: sqlite3.Connection) -> None:
            connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

        self._run_transaction(insert_rows)

    def _read_vectors(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        query = "SELECT key, vector FROM vectors WHERE key = ?"
        return self._run_transaction(
            lambda connection: dict(row for key in keys for row in connection.execute(query, (key,)))
        )

    def get_vectors(self, texts: Sequence[str], report_count: Callable[[int], None]) -> Floats:
        keys = list(map(_hash_text, texts))
        vectors = self._read_vectors(keys)
        new_texts = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        done_count = len(texts) - len(new_texts)
        # Texts of similar length need less padding.
        for chunk in batched(
            sorted(new_texts, key=lambda key: len(new_texts[key])), _CHUNK_SIZE, strict=False
        ):
            report_count(done_count)
            matrix = _pool_tokens(self._encoder, [new_texts[key] for key in chunk])
            rows = dict(zip(chunk, map(bytes, matrix), strict=True))
            self._write_vectors(rows.items())
            vectors |= rows
            done_count += len(chunk)
        return np.frombuffer(b"".join(map(vectors.__getitem__, keys)), np.float32).reshape(
            -1, self._encoder.dim
        )


def encode_texts(
    encoder: Embedding, texts: Sequence[str], start: int = 0, total: int | None = None
) -> Floats:
    """Return the unit vector of each of `texts`, or zeros for one without tokens.

    Progress is reported as if `texts` began at the index `start` of `total` texts.
    """
    if not encoder.is_contextual:
        chunks = (_pool_tokens(encoder, chunk) for chunk in batched(texts, _CHUNK_SIZE, strict=False))
        return np.concatenate([np.zeros((0, encoder.dim), np.float32), *chunks])
    total, task = total or len(texts), "encoding texts"
    is_reported = start > 0

    def report_count(count: int) -> None:
        nonlocal is_reported
        is_reported = True
        report_progress(Progress(task, start + count, total))

    vectors = encoder.get_derived(_VectorCache).get_vectors(texts, report_count)
    if is_reported:
        report_count(len(texts))
    return vectors
