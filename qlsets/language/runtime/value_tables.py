"""The table form of a value, for `save` and for CSV and JSON output."""

from qlsets.language.runtime.value_types import TYPE_TRAITS, get_class_type
from qlsets.tables.table import Table


def convert_to_table(value: object) -> Table:
    """Return the table form of `value`: a `Column`, a `WordList`, or a result as Python receives it.

    A word list has the column `word`, any other set `dim`, and a scalar or an array `value`.
    Python receives a column as a nameless list, so pass its `Column` (`Result.raw`) instead.
    """
    return TYPE_TRAITS[get_class_type(type(value))].to_table(value)
