"""Glob patterns in word lists: `*` matches any characters of one token, and `?` matches one character."""

import fnmatch
import re
from collections.abc import Callable

from qlsets.text.normalization import is_letter

WILDCARDS = "*?"
_GLOB_PUNCTUATION = frozenset(WILDCARDS + "-'’_.&/")


def is_glob(word: str) -> bool:
    """True for `abandon*`, `wom?n` and `#me*`. The emoticons `:*` and `*-)`, and `f***`, are literals."""
    if ("*" not in word and "?" not in word) or "**" in word:
        return False
    letters = [character for character in word.lstrip("#@$") if character not in _GLOB_PUNCTUATION]
    return bool(letters) and all(map(is_letter, letters))


def split_literals(pattern: str) -> list[str]:
    """The text between the wildcards of `pattern`. The first item is its prefix, which may be empty."""
    return re.split("[*?]", pattern)


def compile_glob(pattern: str) -> Callable[[str], object]:
    """Return a case-sensitive predicate for the strings that `pattern` matches."""
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
