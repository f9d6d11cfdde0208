"""Writes the value of `save expr to "path"`, and recovery files for unsaved trained models."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
lazy from tempfile import gettempdir

from qlsets.core.cache_directory import get_cache_directory
from qlsets.core.errors import QlsError, require_extra
from qlsets.io.writing import ExistingPolicy, write_atomically
from qlsets.language.runtime.context import ModelHandle
from qlsets.language.runtime.value_tables import convert_to_table
from qlsets.language.runtime.value_types import TYPE_TRAITS
from qlsets.language.runtime.values import ValueType
from qlsets.language.statements.set_script import format_set_script
from qlsets.language.statements.steps import State
from qlsets.tables.export import TABLE_EXTENSIONS, save_table
lazy from qlsets.documents.learning.set_file import format_set_file


def check_value_path(value_type: ValueType, path: Path) -> None:
    """Check, before the script runs, that a `value_type` can be saved with the extension of `path`."""
    extension, extensions = path.suffix.lower(), TYPE_TRAITS[value_type].list_extensions()
    if not extensions:
        *nouns, last_noun = (key[2:] for key, traits in TYPE_TRAITS.items() if traits.list_extensions())
        raise QlsError(f"save writes a {', '.join(nouns)} or {last_noun}, not {value_type}")
    if extension not in extensions:
        hint = f"the extension picks the format: {', '.join(extensions)}"
        if value_type is ValueType.SET and extension in TABLE_EXTENSIONS:
            hint += "; for a table of its words, save words(A) or expand(A)"
        if value_type is ValueType.TABLE and extension == ".qls":
            hint += "; for the set of its words, save table | <>"
        raise QlsError(f"cannot save {value_type} as {path.name}", hint)
    if value_type is ValueType.PLOT:
        for module in ("matplotlib", "textalloc"):
            require_extra(module, "plot")


def save_value(
    state: State, value_type: ValueType, value: Any, path: Path, existing: ExistingPolicy, source_text: str
) -> None:
    """Write `value`, the result of the expression `source_text`, in the format of `path`'s extension."""
    extension = path.suffix.lower()
    if write_file := TYPE_TRAITS[value_type].write_file:
        write_file(value, path, existing)
    elif extension == ".qlset":
        with write_atomically(path, existing) as file:
            file.write(format_set_file(state.context, value))
    elif extension == ".qls":
        script = format_set_script(
            value, source_text, path.stem, state.context, state.scope.list_names("model")
        )
        with write_atomically(path, existing) as file:
            file.write(script.encode(errors="backslashreplace"))
    else:
        with write_atomically(path, existing) as file:
            save_table(convert_to_table(value), file, extension)


def save_recovery_model(handle: ModelHandle) -> str:
    """Write a trained model to the first writable directory, and return a message with its path."""
    directories = [Path(), get_cache_directory(), Path(gettempdir())]
    # The next training would read a file inside the corpus directory as text.
    if handle.corpus and Path(os.path.realpath(".")).is_relative_to(os.path.realpath(handle.corpus)):
        del directories[0]
    for directory in directories:
        with suppress(QlsError, OSError):
            directory.mkdir(parents=True, exist_ok=True)
            paths = (directory / f"unsaved-model-{number}.qlm" for number in count(1))
            path = next(path for path in paths if not os.path.lexists(path))
            handle.model.save(path)
            return f"the model trained on {handle.label} had not been saved; it is kept in {path.absolute()}"
    return f"the model trained on {handle.label} had not been saved, and no directory was writable"
