"""The best passage of a document in a `search` result, with the words that contributed to its score."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator

from qlsets.tables.table import Highlight, Table

from .text import Line, escape_controls, join_plain_text, measure_width, pack_rows

_WORD = re.compile(r"\S+")


def iter_highlighted_texts(table: Table) -> Iterator[tuple[str, list[Highlight]]] | None:
    """Each row's text and highlights, or None unless `table` has more of a `search` result than its text."""
    if table.highlights is None or "text" not in table.columns or len(table.columns) == 1:
        return None
    cells = zip(table.get_column("text"), table.highlights, strict=True)
    return ((str(text or ""), json.loads(highlights or "[]")) for text, highlights in cells)


def _find_passage_start(text: str, highlights: list[Highlight], length: int) -> int:
    """The offset of the window whose distinct highlighted words weigh most. Ties go to more highlights."""
    starts = [start for start, _, _ in highlights]

    def select_window(index: int) -> list[Highlight]:
        # A quarter of `length` is reserved for context.
        return highlights[index : max(index + 1, bisect_left(starts, starts[index] + length * 3 // 4))]

    def score_window(window: list[Highlight]) -> tuple[float, int]:
        weights = {text[start:end].casefold(): weight for start, end, weight in window}
        return sum(weights.values()), len(window)

    window = max(map(select_window, range(len(highlights))), key=score_window, default=[(0, 0, 0.0)])
    start, end = window[0][0], window[-1][1]
    return 0 if end <= length else max(0, min((start + end - length) // 2, start, len(text) - length))


def render_passage(text: str, highlights: list[Highlight], length: int) -> Line:
    """About `length` characters of `text`, escaped and on one line."""
    start, end = 0, len(text)
    if len(text) > length:
        start = _find_passage_start(text, highlights, length)
        end = min(start + length, len(text))
        words = _WORD.finditer(text, max(0, start - 1), end + 1)
        # Trim to word boundaries. A text without spaces is cut at any character.
        if ranges := [word.span() for word in words if start <= word.start() and word.end() <= end]:
            ranges += [(left, right) for left, right, _ in highlights if start <= left and right <= end]
            start, end = min(left for left, _ in ranges), max(right for _, right in ranges)
    segments, offset = [("faint", "…" * bool(text[:start].strip()))], start
    for left, right, _ in highlights:
        if offset <= left and right <= end:
            segments += [("", text[offset:left]), ("mark", text[left:right])]
            offset = right
    segments += [("", text[offset:end]), ("faint", "…" * bool(text[end:].strip()))]
    return [(style, escape_controls(re.sub(r"\s+", " ", segment))) for style, segment in segments if segment]


def wrap_passage(line: Line, max_width: int, indent: str) -> list[Line]:
    """Break `line` at spaces. A word wider than `max_width` is left for the terminal to wrap."""
    words: list[Line] = [[]]
    for style, text in line:
        for index, fragment in enumerate(text.split(" ")):
            if index:
                words.append([])
            if fragment:
                words[-1].append((style, fragment))
    rows = pack_rows(
        filter(None, words), max_width - len(indent), lambda word: measure_width(join_plain_text([word]))
    )
    return [[("", indent), *[segment for word in row for segment in (("", " "), *word)][1:]] for row in rows]
