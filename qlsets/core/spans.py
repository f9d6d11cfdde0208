"""Source texts, and spans within them."""

from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True, slots=True, eq=False)
class SourceText:
    """A script's `text`, its `name` in messages, and the `directory` that its relative paths start from.

    In a `lenient` source (the prelude), out-of-vocabulary words are skipped.
    """

    text: str = field(repr=False)
    name: str = "<input>"
    directory: Path = Path()
    lenient: bool = False


@dataclass(frozen=True, slots=True)
class SourceSpan:
    """The characters `source.text[start:end]`. `line` and `column` are 1-based."""

    source: SourceText
    start: int
    end: int

    @property
    def file(self) -> str:
        return self.source.name

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def source_line(self) -> str:
        """The full line on which the span starts."""
        return self.source.text[self.start - self.column + 1 :].partition("\n")[0]

    def format_excerpt(self, max_length: int = 40) -> str:
        """The span's text on one line, truncated to `max_length` characters."""
        text = " ".join(self.source.text[self.start : min(self.end, self.start + 4 * max_length)].split())
        return text if len(text) <= max_length else text[: max_length - 1] + "…"

    def strip_other_lines(self) -> SourceSpan:
        """This span in a copy of its source that has only its own lines. `line` and `column` are kept."""
        text, line_start, padding = self.source.text, self.start - self.column + 1, "\n" * (self.line - 1)
        line_end = text.find("\n", max(self.start, self.end - 1))
        lines = text[line_start : max(self.end, line_end) if line_end >= 0 else None]
        shift = len(padding) - line_start
        return SourceSpan(replace(self.source, text=padding + lines), self.start + shift, self.end + shift)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"
