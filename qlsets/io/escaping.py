"""Escaping the cells that a spreadsheet would evaluate as formulas or convert to other types."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@－＝＋＠]")
_SIGNED_NUMBER = re.compile(r"[-+](?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?%?", re.ASCII)
_COMMENT = re.compile(r"\s*#+( |\s*$)")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A spreadsheet converts 9/11, 10:30, 007 and sept-11 to dates or to other numbers.
_DATE = re.compile(rf"\d+(?:[-/:]\d+)+|0\d+|{_MONTH}[-/ ]\d+|\d+[-/ ]{_MONTH}", re.ASCII | re.IGNORECASE)
# It also converts 1e5, 1.10, 50%, $5, 9am and true. It preserves an integer of up to 15 digits.
_VALUE = re.compile(
    rf"true|false|(?!(-?[1-9]\d{{0,14}}|0)$)(?=\D*\d)"
    rf"(?:[-+\d.,:/%()$€£¥ ]|(?<=[\d.])[et](?=[-+\d])|[ap]m|(?>{_MONTH}))++",
    re.IGNORECASE,
)
# Saved lists contain words such as `'true` unescaped, so `_VALUE` matches need a prefix other than `'`.
_VALUE_PREFIX = "' "
_VALUE_PREFIXES = re.compile("(?:' )*")


def is_comment(line: str) -> bool:
    """`# some text` is a comment, and `#metoo` is not."""
    return _COMMENT.match(line) is not None


def _get_escape_prefix(text: str, is_word: bool) -> str:
    # Existing prefixes are skipped, so that escaping is reversible.
    stripped_text = text.lstrip("'")
    if _FORMULA.match(stripped_text) and not _SIGNED_NUMBER.fullmatch(stripped_text):
        return "'"
    if is_word and (_DATE.fullmatch(stripped_text) or is_comment(stripped_text)):
        return "'"
    return _VALUE_PREFIX if is_word and _VALUE.fullmatch(_VALUE_PREFIXES.sub("", text, count=1)) else ""


def escape_cell(text: str, is_word: bool = False) -> str:
    """Escape `=sum` as `'=sum`. Numbers, ids and dates such as `9/11` are escaped only if `is_word`."""
    return _get_escape_prefix(text, is_word) + text


def unescape_cell(text: str, is_word: bool = False) -> str:
    if text.startswith("'"):
        for prefix in ("'", _VALUE_PREFIX):
            if text.startswith(prefix) and _get_escape_prefix(text[len(prefix) :], is_word) == prefix:
                return text[len(prefix) :]
    return text
