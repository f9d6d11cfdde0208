"""Lines of styled text, their width in terminal cells, and word wrapping.

Output is built from tuples instead of rich's objects, so that output to a pipe does not import rich and user
text is never parsed as markup.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

lazy from rich.cells import cell_len

# A list of (style, text) segments. A style is a key of STYLES, or "" for none.
type Line = list[tuple[str, str]]

# Only the 16 ANSI colors, which the terminal's theme keeps readable on a light or a dark background.
STYLES = {
    "error": "bold red",
    "warning": "bold yellow",
    "hint": "bold cyan",
    "strong": "bold",
    "mark": "bold yellow",
    "faint": "dim",
    "bar": "cyan",
    "keyword": "bold magenta",
    "function": "blue",
    "variable": "bold",
    "word": "green",
    "string": "yellow",
    "number": "cyan",
    "operator": "magenta",
    "comment": "dim",
}

# Control characters, line separators, bidirectional overrides and surrogates, but not joiners or wide spaces.
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Page(NamedTuple):
    """`is_styled` enables bars and passages. `is_brief` allows truncation, for an interactive user."""

    width: int = 100
    is_styled: bool = False
    is_brief: bool = False


def escape_controls(text: str) -> str:
    """Replace the characters that a terminal would interpret with backslash escapes."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def measure_width(text: str) -> int:
    """The number of terminal cells that the escaped `text` occupies."""
    return len(text) if text.isascii() else cell_len(text)


def truncate_text(text: str, max_width: int) -> str:
    """Shorten the escaped `text` to `max_width` cells, with an ellipsis if anything was removed."""
    if measure_width(text) <= max_width:
        return text
    # Combining marks have zero width, so more than `max_width` characters may fit.
    ends = range(1, min(len(text), 4 * max_width))
    return text[: bisect_right(ends, max_width - 1, key=lambda end: measure_width(text[:end]))] + "…"


def pack_rows[T](items: Iterable[T], max_width: int, measure_item: Callable[[T], int]) -> list[list[T]]:
    """Group `items` into rows of `max_width` cells, with one cell between items. No item is split."""
    rows: list[list[T]] = []
    remaining_width = -1
    for item in items:
        if measure_item(item) > remaining_width:
            rows.append([])
            remaining_width = max_width
        rows[-1].append(item)
        remaining_width -= measure_item(item) + 1
    return rows


def wrap_items(items: Iterable[str], max_width: int) -> list[str]:
    return [" ".join(row) for row in pack_rows(items, max_width, measure_width)]


def wrap_text(text: str, max_width: int, style: str = "") -> list[Line]:
    return [[(style, row)] for row in wrap_items(text.split(), max_width)]


def join_plain_text(lines: Iterable[Line]) -> str:
    return "\n".join("".join(text for _, text in line) for line in lines)
