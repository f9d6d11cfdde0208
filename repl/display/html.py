"""Values as HTML, for a notebook. Text inherits the page's colors, so it is readable in a dark theme too."""

from html import escape
from typing import Any

from qlsets.core.progress import Progress
from qlsets.language.statements.explain import Explanation
from qlsets.language.syntax.set_literal import format_set_item
from qlsets.tables.table import Row, Table

from .descriptions import ValueDescription
from .messages import format_progress
from .passages import iter_highlighted_texts, render_passage
from .tables import BarScale, format_cell, is_numeric_column
from .text import escape_controls

_BAR_TEMPLATE = '<div style="width:{:.1f}em;height:0.7em;background:#4c9be8"></div>'
_BAR_WIDTH_EM = 10
_PASSAGE_LENGTH = 300


def _escape_text(text: str) -> str:
    return escape(escape_controls(text))


def _render_note(text: str) -> str:
    return f'<div style="opacity:0.7">{_escape_text(text)}</div>' if text else ""


def _render_table(table: Table) -> str:
    rows, highlighted_texts = list(table.rows()), iter_highlighted_texts(table)
    scale = BarScale.from_rows(table.columns, rows)
    alignments = [
        "right" if is_numeric_column(rows, index) else "left" for index in range(len(table.columns))
    ]

    def render_row(row: Row, tag: str) -> str:
        texts = [escape(format_cell(cell)) for cell in row]
        if highlighted_texts and tag == "td":
            texts[table.get_column_index("text")] = "".join(
                f"<mark>{escape(text)}</mark>" if style == "mark" else escape(text)
                for style, text in render_passage(*next(highlighted_texts), _PASSAGE_LENGTH)
            )
        cells = [
            f'<{tag} style="text-align:{alignment}">{text}</{tag}>'
            for text, alignment in zip(texts, alignments, strict=True)
        ]
        if scale:
            bar = _BAR_TEMPLATE.format(_BAR_WIDTH_EM * scale.compute_fraction(row))
            cells.insert(scale.column_index + 1, f"<{tag}>{bar}</{tag}>")
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(render_row(row, "td") for row in rows)
    return f"<table><thead>{render_row(table.columns, 'th')}</thead><tbody>{body}</tbody></table>"


def _render_explanation(node: Explanation) -> str:
    items = "".join(f"<li>{_render_explanation(child)}</li>" for child in node.parts)
    return f"<code>{_escape_text(node.text)}</code>{_render_note(node.summary)}" + (
        items and f"<ul>{items}</ul>"
    )


def render_progress_html(progress: Progress) -> str:
    if progress.done == progress.total:
        return ""
    attribute = f' value="{progress.done / progress.total:.3f}"' if progress.total else ""
    task, status = _escape_text(progress.task), _escape_text(format_progress(progress))
    return f"{task} <progress{attribute}></progress> {status}"


def render_html(value: Any, note: str = "") -> str | None:
    """Render a table that fits in memory, a description or an explanation. None for any other `value`."""
    if isinstance(value, Table):
        body = _render_table(value)
    elif isinstance(value, ValueDescription):
        items = _escape_text(", ".join(map(format_set_item, value.words)))
        body = (items and f"<code>&lt;{items}&gt;</code>") + _render_note(value.caption)
        body += "" if value.top_words is None else _render_table(value.top_words)
    elif isinstance(value, Explanation):
        body = _render_explanation(value)
    else:
        return None
    # Without these classes, MathJax parses the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}{_render_note(note)}</div>'
