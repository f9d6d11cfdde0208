"""Copies of the files that `save` replaces, for the bindings that were made before it."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qlsets.core.errors import QlsError
from qlsets.io.file_copies import FileCopy, Snapshot
from qlsets.io.paths import get_file_version, is_stdin, list_file_names
from qlsets.io.reading import open_raw
from qlsets.language.runtime.caches import TIMESTAMP_RESOLUTION
from qlsets.language.runtime.nodes import InputPath


def _includes_file(source: Path, real_path: str) -> bool:
    try:
        return not is_stdin(source) and real_path in map(os.path.realpath, list_file_names(source))
    except QlsError:
        return False


@contextmanager
def snapshot_file(path: Path, nodes: Sequence[InputPath]) -> Iterator[None]:
    """If the block replaces `path`, the `nodes` that read it keep reading its previous content."""
    real_path, old_version = os.path.realpath(path), get_file_version(path, with_ctime=False)
    sources = {node.path for node in nodes if node.path} if old_version else set()
    sources = {source for source in sources if _includes_file(source, real_path)}
    copies: dict[InputPath, FileCopy] = {}
    new_copy = None
    for node in nodes:
        if node.path in sources:
            snapshot = node.snapshots.get(real_path)
            if snapshot and snapshot.file_version == old_version:
                copies[node] = snapshot.copy
                continue
            if new_copy is None:
                with open_raw(path) as file:
                    new_copy = FileCopy(file)
            copies[node] = new_copy
    try:
        yield
    finally:
        if copies and (new_version := get_file_version(path, with_ctime=False)) != old_version:
            for node, copy in copies.items():
                node.snapshots[real_path] = Snapshot(copy, new_version)
            # An edit within the same clock tick could leave the file's version unchanged.
            time.sleep(TIMESTAMP_RESOLUTION)
