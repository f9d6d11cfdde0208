"""Name resolution. Values, functions and models each have a namespace."""

import unicodedata
from typing import Any, Literal, NamedTuple

from qlsets.core.errors import QlsError, format_list, suggest_choice
from qlsets.core.spans import SourceSpan
from qlsets.language.runtime.context import ModelHandle
from qlsets.language.syntax import ast

Namespace = Literal["value", "function", "model", "import"]


class Definition(NamedTuple):
    """A `def`, and the bindings that its body used, captured when it was defined."""

    syntax: ast.Define
    captured_scope: Scope


class Scope:
    """Local names that shadow those of `parent`. `used` records each lookup in `parent` and its result."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.local_names: dict[tuple[Namespace, str], Any] = {}
        self.parent_lookups: dict[tuple[Namespace, str], Any] = {}

    def get(self, namespace: Namespace, name: str) -> Any:
        return self._lookup_key((namespace, unicodedata.normalize("NFC", name)))

    def _lookup_key(self, key: tuple[Namespace, str]) -> Any:
        if key in self.local_names or self.parent is None:
            return self.local_names.get(key)
        value = self.parent_lookups[key] = self.parent._lookup_key(key)
        return value

    def define_name(self, namespace: Namespace, name: str, value: Any) -> None:
        self.local_names[namespace, unicodedata.normalize("NFC", name)] = value

    def take_snapshot(self) -> Scope:
        """Return a copy of the parent's bindings that were used, which later rebinding does not affect."""
        snapshot = Scope()
        snapshot.local_names = {key: value for key, value in self.parent_lookups.items() if value is not None}
        return snapshot

    def is_current(self) -> bool:
        """Return whether each lookup in `used` would still have the same result."""
        return self.parent is None or all(
            self.parent.get(*key) is value for key, value in self.parent_lookups.items()
        )

    def list_names(self, namespace: Namespace) -> dict[str, Any]:
        bindings = self.parent.list_names(namespace) if self.parent else {}
        return bindings | {key[1]: value for key, value in self.local_names.items() if key[0] == namespace}

    def get_model_handle(self, name: str, span: SourceSpan) -> ModelHandle:
        handle: ModelHandle | None = self.get("model", name)
        if handle is None:
            models = list(self.list_names("model"))
            usage = f'there is {format_list(models)}; add one with load "path" as {name}'
            raise QlsError(f"no model is called {name}", suggest_choice(name, models) or usage, span)
        return handle
