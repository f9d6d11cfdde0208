"""What the language knows about each type of value. A new type needs a `ValueType` and an entry here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qlsets.analysis.plots.plot import Plot
from qlsets.embeddings.embedding import Embedding
from qlsets.io.writing import ExistingPolicy
from qlsets.language.runtime.columns import Column, Series
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.python_sets import SessionSet, WordSet, build_session_set
from qlsets.language.runtime.values import Texts, ValueType, Vector
from qlsets.lexicons.dictionary import Dictionary
from qlsets.sets import expressions
from qlsets.sets.membership import Membership
from qlsets.sets.subspace import Subspace
from qlsets.tables.table import Table
lazy from qlsets.tables.export import TABLE_EXTENSIONS


class TypeTraits(NamedTuple):
    # The classes of its values, and the annotations that declare it in a built-in's signature.
    classes: tuple[Any, ...] = ()
    # The conversion for a Python caller, if the value is not returned as it is.
    to_python: Callable[[Context, Any], Any] | None = None
    # The classes that Python can bind directly, and their conversion.
    bindable_classes: tuple[type, ...] = ()
    from_python: Callable[[Any], Any] = lambda value: value
    to_table: Callable[[Any], Table] = lambda value: Table.from_columns(
        value=value if isinstance(value, np.ndarray) else [value]
    )
    # The extensions that `save` accepts. A function, so that start-up does not import the table writers.
    list_extensions: Callable[[], tuple[str, ...]] = tuple
    # The writer, for a type that is saved neither as a table nor as a script.
    write_file: Callable[[Any, Path, ExistingPolicy], None] | None = None


def _convert_column(_: Context, column: Column) -> Any:
    cells = list(column.cells)
    return cells[0] if column.is_computed and len(cells) == 1 else cells


def _bind_set(value: Subspace) -> expressions.Pinned | expressions.ExactSet:
    if isinstance(value, SessionSet):
        return expressions.Pinned(value.tree, value.context, by_name=False)
    return expressions.ExactSet(value)


TYPE_TRAITS = {
    # An `int` parameter takes a non-negative integer.
    ValueType.NUMBER: TypeTraits((float, int)),
    ValueType.TRUTH: TypeTraits((bool,)),
    # A `Path` is relative to the script, and a change to its file invalidates cached values. An `Embedding`
    # is a model's name in the session; in a union with `Path`, also its file or its name in a catalog.
    ValueType.STRING: TypeTraits((str, Path, Embedding)),
    ValueType.VECTOR: TypeTraits((Vector,), to_python=lambda _, vector: vector.array.copy()),
    ValueType.LIST: TypeTraits(
        (expressions.WordSequence, expressions.ListUnion, WordSet),
        to_python=build_session_set,
        bindable_classes=(WordSet,),
        from_python=lambda word_set: word_set.tree,
        to_table=lambda words: Table.from_columns(
            word=words.words if isinstance(words, WordSet) else expressions.collect_seed_words(words)
        ),
        list_extensions=lambda: (*TABLE_EXTENSIONS, ".qls"),
    ),
    ValueType.SET: TypeTraits(
        (
            expressions.ExactSet,
            expressions.Pinned,
            expressions.Complement,
            expressions.BinaryOperation,
            Subspace,
            Membership,
        ),
        to_python=build_session_set,
        bindable_classes=(Subspace,),
        from_python=_bind_set,
        to_table=lambda subspace: Table.from_columns(dim=[subspace.dim]),
        list_extensions=lambda: (".qls", ".qlset"),
    ),
    ValueType.TABLE: TypeTraits(
        (Table, Texts),
        bindable_classes=(Table,),
        to_table=lambda table: table,
        list_extensions=lambda: TABLE_EXTENSIONS,
    ),
    ValueType.COLUMN: TypeTraits(
        (Column, Series),
        to_python=_convert_column,
        to_table=lambda column: column.table.select_columns([column.name]),
        list_extensions=lambda: TABLE_EXTENSIONS,
    ),
    ValueType.DICTIONARY: TypeTraits(
        (Dictionary,),
        bindable_classes=(Dictionary,),
        to_table=lambda dictionary: dictionary.table(),
        list_extensions=lambda: tuple(extension for extension in TABLE_EXTENSIONS if extension != ".txt"),
    ),
    ValueType.PLOT: TypeTraits(
        (Plot,),
        bindable_classes=(Plot,),
        to_table=lambda plot: plot.table(),
        list_extensions=lambda: (".png", ".svg", ".pdf"),
        write_file=Plot.save,
    ),
    ValueType.WORD: TypeTraits(),
    ValueType.ANY: TypeTraits(),
}
TYPES_BY_CLASS = {cls: value_type for value_type, traits in TYPE_TRAITS.items() for cls in traits.classes}


def get_class_type(cls: type) -> ValueType:
    """Return the type of the nearest base class of `cls` that has one, or `ANY`."""
    return next((TYPES_BY_CLASS[base] for base in cls.__mro__ if base in TYPES_BY_CLASS), ValueType.ANY)
