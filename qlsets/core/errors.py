"""Errors and warnings with their source spans, and formatting of their messages."""

import importlib
import warnings
from collections.abc import Iterable, Sequence
from typing import Any
lazy import difflib

from qlsets.core.spans import SourceSpan


class QlsError(Exception):
    """The base class of every error that a user can cause.

    Attributes:
        message: What went wrong.
        hint: How to fix it, or None.
        place: The source span that caused it, or None. The evaluator sets it for errors from lower layers.
    """

    def __init__(self, message: str, hint: str | None = None, place: SourceSpan | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.place = place

    def __str__(self) -> str:
        location = f"{self.place}: " if self.place else ""
        return location + self.message + (f"\nhint: {self.hint}" if self.hint else "")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the source lines of `place`: the rest of the script may be private."""
        return type(self), self.args, vars(self) | {"place": self.place and self.place.strip_other_lines()}


class attach_span:
    """Sets `span` on a QlsError that has none. A class, because `contextmanager` slows short queries."""

    def __init__(self, span: SourceSpan) -> None:
        self._span = span

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, QlsError):
            error.place = error.place or self._span
        elif isinstance(error, MemoryError):
            raise QlsError("there is not enough memory for this", place=self._span) from None


class QlsSyntaxError(QlsError):
    """Source text that does not parse."""


class UnknownWordError(QlsError):
    """Words that the model has no vector for. `words` lists them."""

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        place: SourceSpan | None = None,
        words: Sequence[str] = (),
    ) -> None:
        super().__init__(message, hint, place)
        self.words = tuple(words)


class InputFileError(QlsError):
    """An input file that is missing, unreadable or malformed."""


class IncompleteInputError(QlsSyntaxError):
    """A syntax error that further lines of input could resolve."""


class QlsWarning(UserWarning):
    """A problem that the user should know of, but that did not stop the operation."""


def emit_warning(message: str) -> None:
    warnings.warn(message, QlsWarning, stacklevel=2)


def format_count(count: int, noun: str) -> str:
    """`1 word`, `1,200 words`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def format_list(items: Sequence[str], max_items: int = 10) -> str:
    """The first `max_items` items, comma-separated, and the count of the remainder."""
    suffix = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + suffix


def suggest_choice(name: str, choices: Iterable[str]) -> str | None:
    """A hint that names the choice most similar to `name`, or None if none is similar."""
    choices_by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(name.casefold(), choices_by_folded, n=1, cutoff=0.7)
    return f"did you mean {choices_by_folded[matches[0]]}?" if matches else None


def check_choice(name: str, value: str, choices: Sequence[str]) -> str:
    """Return `value` if it is in `choices`, and otherwise raise an error about the option `name`."""
    if value not in choices:
        hint = suggest_choice(str(value), choices)
        raise QlsError(f"{name} must be one of {', '.join(choices)}, not {value}", hint)
    return value


def require_extra(module: str, extra: str) -> None:
    """Import `module`, an optional dependency, or raise a QlsError that names the `extra` to install.

    A feature declares `lazy import module` at module level, and calls this before it first uses the name.
    """
    try:
        importlib.import_module(module)
    except ImportError as error:
        hint = f'in the qlsets directory, run: pip install ".[{extra}]"'
        raise QlsError(f"this needs {module}, which could not be imported ({error})", hint) from error
