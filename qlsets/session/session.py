"""The session: names, models and options, and the entry point for Python programs."""

import os
from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol

from qlsets import loading
from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError, suggest_choice
from qlsets.core.progress import ProgressCallback, route_progress
from qlsets.core.spans import SourceText
from qlsets.embeddings.embedding import Embedding
from qlsets.language.checking.conversions import resolve_script_path
from qlsets.language.runtime.context import ModelHandle
from qlsets.language.statements.steps import State
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import parse, read_script
from qlsets.session.query import Query
from qlsets.session.running import (
    CheckedScript,
    build_binding_nodes,
    find_dask_binding,
    load_prelude,
    save_recovery_models,
)
from qlsets.text.normalization import TokenizerName
lazy from qlsets.analysis.similarity.pairs import SimilarityMethod, compute_similarities
lazy from qlsets.analysis.similarity.texts import PairItem
lazy from qlsets.session.pickling import PicklableState

# Shorter code is likely to be evaluated again, and its syntax tree is small enough to cache.
_MAX_CACHED_CODE_LENGTH = 1000


class _KeyedVectors(Protocol):
    index_to_key: Any
    vectors: Any


type ModelSource = str | os.PathLike[str] | Embedding | _KeyedVectors


@lru_cache(maxsize=64)
def _parse_cached(code: str) -> Sequence[ast.Statement]:
    return parse(SourceText(code))


def _create_source(code: str) -> SourceText:
    if not isinstance(code, str):
        raise QlsError(f"code must be a string, not {type(code).__name__}", "run_file() runs a script")
    return SourceText(code)


def _create_handle(model: Any) -> ModelHandle:
    if not isinstance(model, str | os.PathLike):
        return ModelHandle.from_model(model if isinstance(model, Embedding) else Embedding.from_gensim(model))
    if isinstance(model, str) and loading.is_remote_source(model):
        return ModelHandle(model, partial(loading.load, model))
    # The model is loaded on first use, and the working directory may have changed by then.
    path = resolve_script_path(Path(), os.fspath(model)).absolute()
    return ModelHandle(os.fspath(model), partial(loading.load, path), file=path)


class Session:
    """The names, models and options that code runs with. Use it from one thread at a time.

    Args:
        model: A path, a gensim `KeyedVectors` or an `Embedding`; by default, the bundled model.
        progress: Called periodically with a `Progress` during long operations.
    """

    def __init__(self, model: ModelSource | None = None, *, progress: ProgressCallback | None = None) -> None:
        handles = {"default": ModelHandle("bundled", loading.load_bundled_model)}
        if model is not None:
            handles["start"] = _create_handle(model)
        # Internal to the package: the front ends in `qlsets.repl` work on it directly.
        self.state = State(load_prelude(), handles, progress)
        self._name_queries: dict[str, Query] = {}

    def reset(self) -> None:
        """Restore the initial names, options and models, and clear the caches."""
        self.state.reset()
        self._name_queries = {}

    @property
    def progress(self) -> ProgressCallback | None:
        return self.state.progress

    @progress.setter
    def progress(self, callback: ProgressCallback | None) -> None:
        self.state.progress = callback

    @property
    def model(self) -> Embedding:
        """The current model, which is loaded on first access."""
        with route_progress(self.progress):
            return self.state.context.model

    def add_model(self, name: str, model: ModelSource) -> None:
        """Register a model for `use` and `@`.

        Args:
            name: The model's name in code.
            model: A path, a gensim `KeyedVectors` or an `Embedding`.

        Raises:
            QlsError: If `name` is `default`, or `model` is of another type.
        """
        if name == "default":
            raise QlsError("default is the name of the bundled model")
        self.state.scope.define_name("model", name, _create_handle(model))
        self.state.version += 1

    def eval(self, code: str, /, **bindings: Any) -> Any:
        """Run statements, and return the value of the last.

        Args:
            code: The statements. Paths are relative to the working directory.
            **bindings: Values for names, for this call only. They are never parsed as code.

        Raises:
            QlsSyntaxError: If `code` does not parse.
            QlsError: If a statement fails. The statements before it keep their effect.
        """
        if find_dask_binding(bindings):
            return self.compile(code)(**bindings)
        source = _create_source(code)
        statements = _parse_cached(code) if len(code) < _MAX_CACHED_CODE_LENGTH else parse(source)
        return CheckedScript(self.state, statements, build_binding_nodes(bindings)).run()

    def run_file(self, path: str | os.PathLike[str], /, **bindings: Any) -> Any:
        """Run a script, and return the value of its last statement.

        Args:
            path: The script. Paths inside it are relative to its directory.
            **bindings: As for `eval`.

        Raises:
            InputFileError: If `path` cannot be read.
            QlsError: As for `eval`. Unsaved models that the script trained are written to recovery files,
                which the exception's notes name.
        """
        state, earlier_handles = self.state, set(self.state.unsaved_handles)
        try:
            return CheckedScript(state, parse(read_script(Path(path))), build_binding_nodes(bindings)).run()
        except BaseException as error:
            new_handles = [handle for handle in state.unsaved_handles if handle not in earlier_handles]
            for note in save_recovery_models(state, new_handles):
                error.add_note(note)
            raise

    def compile(self, code: str) -> Query:
        """Parse statements once, and return a `Query` that runs them at each call.

        Args:
            code: The statements.

        Raises:
            QlsSyntaxError: If `code` does not parse.
        """
        return Query(self.state, _create_source(code))

    def __getitem__(self, name: str) -> Any:
        """The value of `name`. Raises `QlsError` if it is not bound."""
        if name not in self:
            hint = suggest_choice(str(name), self.state.scope.list_names("value"))
            raise QlsError(f"{name} is not defined", hint)
        if name not in self._name_queries:
            self._name_queries[name] = Query(self.state, SourceText(name))
        return self._name_queries[name]()

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.state.scope.get("value", name) is not None

    def similarities(
        self,
        pairs: Iterable[Sequence[PairItem]],
        method: SimilarityMethod = "subspace",
        tokenize: TokenizerName | None = None,
    ) -> Floats:
        """Compute `similarity` for each pair. The result is NaN where an item has no known word.

        Args:
            pairs: Pairs of texts or word lists.
            method: The name of a similarity method.
            tokenize: The name of the tokenizer for texts; by default, the model's.

        Raises:
            QlsError: If an element of `pairs` is not a pair, or `method` or `tokenize` is unknown.
        """
        with route_progress(self.progress):
            return compute_similarities(self.model, pairs, method, tokenize, self.state.context.options.angle)

    def __getstate__(self) -> dict[str, Any]:
        return {"state": PicklableState(self.state), "_name_queries": {}}

    def __copy__(self) -> Session:
        return deepcopy(self)
