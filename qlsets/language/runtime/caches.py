"""A session's cached values, and the fingerprints of the files that they were computed from."""

import time
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from qlsets.core.errors import QlsError
from qlsets.io.file_copies import FileCopy, OverlayPath
from qlsets.io.paths import get_file_version, list_file_names

# An entry may be as large as its source, and may keep a file open.
_MAX_SOURCE_ENTRIES = 8
# The coarsest resolution of file timestamps, in seconds.
TIMESTAMP_RESOLUTION = 0.016


def _compute_fingerprint(path: Path) -> int | None:
    """Hash the versions of the files in `path`. Return None for a pipe, whose timestamps mean nothing."""
    try:
        names = list_file_names(path)
    except QlsError, OSError:
        return None
    if not Path(names[0]).is_file():
        return None
    versions = {name: version for name in names if (version := get_file_version(name))}
    # A second edit within the clock tick of the last one could leave the timestamps unchanged.
    age = time.time() - max((ctime_ns for *_, ctime_ns in versions.values()), default=0) / 1e9
    if 0 <= age < TIMESTAMP_RESOLUTION:
        time.sleep(TIMESTAMP_RESOLUTION - age)
    return hash(frozenset(versions.items()))


class SessionCaches:
    """The caches of one session, until it is reset. They unpickle as empty."""

    def __init__(self) -> None:
        # The `Context` for each model handle and options.
        self.contexts: dict[Hashable, Any] = {}
        # The pipes that the session has read, and the copies restored from a pickle, by `get_copy_key`.
        self.pipe_paths: set[Path] = set()
        self.pipe_copies: dict[str, FileCopy] = {}
        self._fingerprints: dict[Path, int | None] = {}
        self._query_fingerprints: dict[Path, int | None] = {}
        self._source_entries: LRUCache[Hashable, tuple[object, Any]] = LRUCache(_MAX_SOURCE_ENTRIES)

    def __reduce__(self) -> tuple[Any, ...]:
        return SessionCaches, ()

    def invalidate_changed(self, paths: Iterable[Path]) -> None:
        """Drop all cached node values if one of `paths`, which a query is about to read, has changed."""
        current = self._query_fingerprints = {path: _compute_fingerprint(path) for path in set(paths)}
        if any(self._fingerprints.get(path, current[path]) != current[path] for path in current):
            self._fingerprints.clear()
            for context in self.contexts.values():
                context.values = WeakKeyDictionary()
        self._fingerprints |= current

    def get_or_compute[T](self, source: object, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached across models while `source` (a `Path` or a value) is unchanged."""
        # The entry references a non-path source as its `version`, so that its id cannot be reused.
        source_id: Hashable = id(source)
        version = source
        if isinstance(source, Path):
            source_id, version = source, self._query_fingerprints.get(source) or _compute_fingerprint(source)
        if isinstance(source, OverlayPath):
            key = key, *source.copies.values()
        entry: tuple[object, T] | None = self._source_entries.pop((source_id, key), None)
        if entry is None or (source_id is source and entry[0] != version):
            entry = version, compute()
        self._source_entries[source_id, key] = entry
        return entry[1]
