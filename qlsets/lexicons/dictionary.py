"""A dictionary: named word lists, with weights where its file has them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from qlsets.core.errors import QlsError, format_count, format_list, suggest_choice
from qlsets.sets.expressions import WordSequence
from qlsets.tables.table import Table


class Category(WordSequence):
    """The word list of a dictionary's category. Documents are scored against it by counting, by default."""


@dataclass(frozen=True, eq=False, repr=False)
class Dictionary:
    """For each category, its entries and their weights, which are all 1 unless it is `weighted`.

    An entry is a word, an emoticon, or a phrase with single spaces. Any of its words may be a glob pattern.
    The category `a.b` is a child of `a`, and its entries also belong to `a`.
    """

    categories: Mapping[str, Mapping[str, float]]
    weighted: bool = False

    @cached_property
    def _subtrees(self) -> dict[str, list[str]]:
        """For each category and each ancestor of one, the names of its descendants and then its own."""
        subtrees = defaultdict(list)
        for name in self.categories:
            for dot in re.finditer(r"\.", name):
                subtrees[name[: dot.start()]].append(name)
        for name in self.categories:
            subtrees[name].append(name)
        return dict(subtrees)

    def get_category(self, category: str) -> Category:
        """Return `category` with its descendants' entries. Raises `QlsError` if there is no such category."""
        if category not in self._subtrees:
            names = list(self.categories)
            hint = suggest_choice(category, names) or f"its categories are {format_list(names, 20)}"
            raise QlsError(f"the dictionary has no category {category}", hint)
        weights: dict[str, float] = {}
        for name in self._subtrees[category]:
            weights |= self.categories[name]
        return Category(tuple(weights), weights=weights if self.weighted else None)

    def __getitem__(self, category: str) -> list[str]:
        """Return the entries of `category`. Raises `QlsError` if there is no such category."""
        return list(self.get_category(category).words)

    def build_overview(self) -> Table:
        """Return a row for each category, for display."""
        word_lists = [self[name] for name in self.categories]
        previews = [format_list(entries, 6) for entries in word_lists]
        return Table.from_columns(
            category=list(self.categories), entries=list(map(len, word_lists)), words=previews
        )

    def table(self) -> Table:
        """Return a row for each entry of each category. When saved, it reads back as the same dictionary."""
        rows = [
            (word, name, weight)
            for name, entries in self.categories.items()
            for word, weight in entries.items()
        ]
        table = Table.from_rows(("word", "category", "weight"), rows)
        return table if self.weighted else table.select_columns(("word", "category"))

    def __repr__(self) -> str:
        entry_count = sum(map(len, self.categories.values()))
        return f"<Dictionary: {format_list(list(self.categories))}; {format_count(entry_count, 'word')}>"
