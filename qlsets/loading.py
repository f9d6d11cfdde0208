"""`load`: the entry point for every model source, shared by the Python API and the language."""

import operator
import os
from pathlib import Path

from qlsets.core.errors import InputFileError, QlsError, format_list
from qlsets.core.progress import ProgressCallback, route_progress
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.formats.opening import BUNDLED_MODEL_PATH, open_vector_file
from qlsets.embeddings.pickling import register_factory
lazy from qlsets.embeddings.gensim_catalog import fetch_model
lazy from qlsets.encoders.hub import ModelDirectory
lazy from qlsets.encoders.static_tokens import StaticTokenModel
lazy from qlsets.encoders.transformer.contextual import ContextualModel

HUB_PREFIX, _GENSIM_PREFIX = "hf:", "gensim:"


def is_remote_source(path: str) -> bool:
    """Whether `path` names a model in a catalogue instead of a file."""
    return path.startswith((HUB_PREFIX, _GENSIM_PREFIX))


def _check_options(limit: int | None, encoding: str | None) -> None:
    if limit is not None and (isinstance(limit, bool) or not hasattr(limit, "__index__") or limit < 1):
        raise QlsError(f"limit must be an integer, at least 1, not {limit!r}")
    try:
        " ".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise QlsError(
            f"unknown encoding {encoding}", 'names are those of Python, such as "cp1252"'
        ) from error


def _resolve_path(source: str | os.PathLike[str]) -> Path:
    if not isinstance(source, str | os.PathLike) or "\0" in str(source):
        raise QlsError(f"a model is loaded from a path, not from {source!r:.60}")
    if isinstance(source, str) and source.startswith(_GENSIM_PREFIX):
        return fetch_model(source.removeprefix(_GENSIM_PREFIX))
    if str(source).startswith(("http:", "https:")):
        raise QlsError(f"{source} is a URL, not a file", "download it, and load the file")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises for a name that is too long)
        names = sorted(file.name for file in path.glob("[!.]*"))
        hint = f"name one of its files: {format_list(names)}" if names else None
        raise InputFileError(f"{path} is a directory, not a model", hint)
    return path


def load_bundled_model() -> Embedding:
    """Load the model that is installed with qlsets."""
    return _load_file(BUNDLED_MODEL_PATH, None, None, None)


def _load_file(
    source: str | os.PathLike[str], limit: int | None, member: str | None, encoding: str | None
) -> Embedding:
    path = _resolve_path(source)
    full_model = Embedding.from_data(open_vector_file(path, limit, member, encoding))
    model = full_model if limit is None else full_model.take_first(limit)
    if path == BUNDLED_MODEL_PATH and model is full_model:
        # Its path differs between installations.
        register_factory(model, (load_bundled_model, ()))
    elif path.resolve().is_file():
        location = source if is_remote_source(str(source)) else path.resolve()
        register_factory(model, (_load_file, (location, limit, member, encoding)))
    return model


def _get_encoder_name(source: object) -> str | None:
    """Return the name after `hf:`, or `source` if it is the directory of such a model, or None."""
    if isinstance(source, str) and source.startswith(HUB_PREFIX):
        return source.removeprefix(HUB_PREFIX) or "."
    if isinstance(source, str | os.PathLike):
        files = (Path(os.path.expanduser(source), name) for name in ("config.json", "modules.json"))  # noqa: PTH111
        return os.fspath(source) if any(map(os.path.isfile, files)) else None
    return None


def _load_encoder(name: str) -> Embedding:
    directory = ModelDirectory.from_name(name)
    static_directory = directory.find_static_directory()
    model = StaticTokenModel(directory, static_directory) if static_directory else ContextualModel(directory)
    register_factory(model, (_load_encoder, (str(directory.path) if directory.is_local else name,)))
    return model


def load(
    path: str | os.PathLike[str],
    *,
    limit: int | None = None,
    member: str | None = None,
    encoding: str | None = None,
    progress: ProgressCallback | None = None,
) -> Embedding:
    """Load a model. A file's format is detected from its content.

    Args:
        path: A file, a model directory, `gensim:NAME` in gensim's catalogue, or `hf:NAME` on the
            Hugging Face hub.
        limit: The number of words to keep, from the start of the file.
        member: The file to read in a zip archive.
        encoding: The encoding of the words. The default is UTF-8.
        progress: A function that receives `Progress` reports.

    Raises:
        InputFileError: The file is missing, unreadable or malformed.
        QlsError: An argument is invalid, a download fails, or a required package is not installed.
    """
    with route_progress(progress):
        if name := _get_encoder_name(path):
            if (limit, member, encoding) != (None, None, None):
                raise QlsError("limit, member and encoding are for vector files, not for hf: models")
            return _load_encoder(name)
        _check_options(limit, encoding)
        return _load_file(path, None if limit is None else operator.index(limit), member, encoding)
