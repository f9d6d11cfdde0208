"""Tokenizer names, and the normal forms in which words are compared."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

lazy import regex

TokenizerName = Literal["words", "spaces", "japanese", "icu"]

APOSTROPHES = "'’‘ʼ´`′＇"
HYPHENS = "-‐‑"
PUNCTUATION_MAP = str.maketrans(dict.fromkeys(APOSTROPHES, "'") | dict.fromkeys(HYPHENS, "-") | {"İ": "i"})
# Invisible characters, and those that are optional in Arabic and Hebrew: the tatweel and the vowel marks.
IGNORABLE_MARKS = r"[\p{Default_Ignorable_Code_Point}\u0640\u064b-\u0652\u0670\u05b0-\u05bd\u05c1\u05c2]"
URL_OR_EMAIL = r"(?i:(?:https?|ftp)://|www\.)[^\s<>\"]*[\w/=]|[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})+"
# An English clitic, or an elided French or Italian word.
_CLITIC = r"(?i)'(?:s|d|m|ll|re|ve)$|^(?:[cdjlmnst]|\w*qu|\w+ll|un|quest)'(?=[aeiouhyà-ü])(?!re$)"
# One emoji with its modifiers, or one flag. In prose, ©, ® and ™ are punctuation.
EMOJI = r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}])(?![©®™])\X"
_SKIN_TONES = dict.fromkeys(range(0x1F3FB, 0x1F400))
_is_number = re.compile("[0-9]+(?:[.,][0-9]+)+").fullmatch
_IRREGULAR_NEGATED_VERBS = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}


@lru_cache(64)
def compile_pattern(source: str) -> regex.Pattern[str]:
    """Compile with `regex`, which supports Unicode properties. Use `re` if possible: it imports faster."""
    return regex.compile(source)


def is_letter(character: str) -> bool:
    """Whether `character` is a letter, a digit, or a combining mark such as a Hindi vowel sign."""
    return unicodedata.category(character)[0] in "LMN"


def remove_skin_tones(emoji: str) -> str:
    return emoji.translate(_SKIN_TONES) or emoji


def normalize_nfkc(word: str) -> str:
    return unicodedata.normalize("NFKC", word)


def fold_case(word: str) -> str:
    """The NFKC case-folded form of `word`, equal for spellings that differ in case or composition."""
    return normalize_nfkc(word).casefold()


def normalize_marks(word: str) -> str:
    """`word` without invisible and optional marks, and with ASCII apostrophes and hyphens."""
    if word.isascii():
        return word.replace("`", "'")
    word = unicodedata.normalize("NFC", compile_pattern(IGNORABLE_MARKS).sub("", word))
    # Python lower-cases the Turkish İ to an i with a second dot.
    return word.translate(PUNCTUATION_MAP).replace("i\u0307", "i")


def get_negated_verb(word: str) -> str | None:
    """The verb of a negative contraction: `is` for `isn't`, `will` for `won't`. None for other words."""
    stem = word[:-3]
    return _IRREGULAR_NEGATED_VERBS.get(stem.lower(), stem) if stem and word[-3:].lower() == "n't" else None


def contract_negation(verb: str) -> str:
    """The contraction of `verb` and `not`: `isn't` for `is`, `won't` for `will`."""
    return {"can": "ca", "will": "wo", "shall": "sha", "Can": "Ca", "Will": "Wo"}.get(verb, verb) + "n't"


def list_match_forms(token: str, case: bool = False) -> list[str]:
    """The forms that `token` matches: itself, then its components (`bank` for `bank's`).

    They are case-folded, unless `case` is set.
    """
    is_ascii_word = token.isascii() and token.isalnum()
    if case:
        form = normalize_nfkc(normalize_marks(token))
    else:
        form = token.lower() if is_ascii_word else fold_case(normalize_marks(token))
    # In Turkish, I is the capital of ı.
    forms = [form]
    if "I" in token and not case:
        dotless_token = token.replace("I", "ı")
        forms.append(dotless_token.lower() if is_ascii_word else fold_case(normalize_marks(dotless_token)))
    if form.isalnum() or _is_number(form) or compile_pattern(URL_OR_EMAIL).match(form):
        return forms
    for word in compile_pattern(r"[^\W_]+(?:['.,][^\W_]+)*").findall(form):
        verb = get_negated_verb(word)
        forms += [word, verb, "n't"] if verb else [word, compile_pattern(_CLITIC).sub("", word)]
    return list(dict.fromkeys([*forms, remove_skin_tones(form).removesuffix("'s") or form]))
