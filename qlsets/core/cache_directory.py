"""The location of the user's cache directory."""

import os
from pathlib import Path

lazy import platformdirs


def get_cache_directory() -> Path:
    """The directory for files that qlsets can regenerate. It may be missing or read-only."""
    if directory := os.environ.get("QLSETS_CACHE"):
        return Path(directory)
    return platformdirs.user_cache_path("qlsets", appauthor=False)
