"""Sets of words as subspaces of word embeddings."""

from importlib import import_module
from typing import Any

from qlsets.core.errors import InputFileError, QlsError, QlsSyntaxError, QlsWarning, UnknownWordError
from qlsets.core.progress import Progress
from qlsets.embeddings.embedding import Embedding
from qlsets.loading import load
from qlsets.session.session import Session
from qlsets.sets.subspace import Subspace
from qlsets.tables.table import Table
from qlsets.version import VERSION as __version__
lazy from qlsets.training.api import train

__all__ = [
    "Embedding",
    "InputFileError",
    "Progress",
    "QlsError",
    "QlsSyntaxError",
    "QlsWarning",
    "Session",
    "Subspace",
    "Table",
    "UnknownWordError",
    "__version__",
    "load",
    "train",
]


def load_ipython_extension(shell: Any) -> None:
    """Register the magics `%qls` and `%%qls` in `shell`. IPython calls this for `%load_ext qlsets`."""
    import_module("qlsets.repl.notebook").register_extension(shell)
