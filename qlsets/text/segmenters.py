"""Word segmentation for scripts that are written without spaces."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

lazy import sudachipy  # type: ignore[import-untyped]
lazy from icu4py.breakers import WordBreaker

from qlsets.core.arrays import Ints
from qlsets.core.errors import require_extra
from qlsets.text.normalization import compile_pattern

_IDEOGRAPHS = r"[\p{Han}\p{Hiragana}]"
_SOUTH_EAST_ASIAN = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer, Burmese and related scripts
UNSPACED = rf"{_IDEOGRAPHS}|\p{{Katakana}}|{_SOUTH_EAST_ASIAN}"
_thread_local = threading.local()


def segment_with_icu(text: str) -> list[str]:
    """Split `text` with ICU's dictionaries of Chinese, Japanese, Thai, Lao, Khmer and Burmese."""
    return list(WordBreaker(text, ""))


@cache
def _load_japanese_dictionary() -> Any:
    require_extra("sudachidict_core", "japanese")
    require_extra("sudachipy", "japanese")
    return sudachipy.Dictionary()


def segment_with_sudachi(text: str) -> list[str]:
    # Sudachi's tokenizer is not thread-safe, and rejects input longer than 49,149 bytes.
    if not hasattr(_thread_local, "sudachi"):
        _thread_local.sudachi = _load_japanese_dictionary().tokenizer("B", fields=set())
    sentences = compile_pattern(r"[^\s。\p{Cs}]{1,1000}。?").findall(text)
    return [word.surface() for sentence in sentences for word in _thread_local.sudachi.tokenize(sentence)]


def is_unsegmented(words: Sequence[str], counts: Ints) -> bool:
    """Whether over 10% of a text is in a script without spaces, and its `words` are entire clauses."""
    non_ascii = [pair for pair in zip(words, counts.tolist(), strict=True) if not pair[0].isascii()]
    # Segmented Japanese and Chinese average under 2 such letters per word, and Thai or Khmer about 5.
    for script, max_mean_length in (_IDEOGRAPHS, 3.5), (_SOUTH_EAST_ASIAN, 9):
        lengths = [(len(compile_pattern(script).findall(word)), count) for word, count in non_ascii]
        letter_count = sum(length * count for length, count in lengths)
        are_clauses = letter_count > max_mean_length * sum(count for length, count in lengths if length)
        if are_clauses and letter_count > 0.1 * (counts @ list(map(len, words))):
            return True
    return False
