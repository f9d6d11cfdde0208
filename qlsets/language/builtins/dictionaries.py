"""Reading word lists and dictionaries."""

from pathlib import Path

from qlsets.core.errors import emit_warning
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.context import Context
from qlsets.lexicons.dictionaries.entries import DictionaryLayout
from qlsets.lexicons.dictionaries.loading import read_dictionary
from qlsets.lexicons.dictionary import Dictionary
from qlsets.lexicons.word_lists import read_words
from qlsets.sets.expressions import WordSequence


@builtin('read("data/money.csv")')
def read(
    _: Context,
    path: Path,
    column: str | int | None = None,
    *,
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> WordSequence:
    """A word list from a file: a word a line, or a table's column `word` unless `column` names another."""
    words = read_words(path, column, encoding, header, sheet)
    if not words:
        emit_warning(f"{path} holds no words")
    return WordSequence(tuple(words))


@builtin('dictionary("data/moral.dic")')
def dictionary(
    _: Context,
    path: Path,
    *,
    word: str | int | None = None,
    category: str | int | None = None,
    weight: str | int | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Dictionary:
    """Named word lists, with any weights, from a published format such as LIWC, a table, JSON or YAML."""
    return read_dictionary(path, DictionaryLayout(word, category, weight, header), encoding, sheet)
