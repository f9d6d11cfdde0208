"""Splitting one chunk of text, which contains no whitespace, into tokens.

A word follows Unicode's rules (UAX #29), so `don't`, `3.14` and `snake_case` are one word each. A compound is
words joined by hyphens, slashes and the like. Any other symbol is a `STOP_TOKEN`, which no phrase spans.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import filterfalse
from typing import Any, Protocol

from qlsets.core.arrays import Ints
from qlsets.text.normalization import (
    APOSTROPHES,
    EMOJI,
    HYPHENS,
    IGNORABLE_MARKS,
    URL_OR_EMAIL,
    TokenizerName,
    compile_pattern,
    fold_case,
    get_negated_verb,
    is_letter,
    normalize_marks,
    remove_skin_tones,
)
from qlsets.text.segmenters import UNSPACED, segment_with_icu, segment_with_sudachi

type SplitFunction = Callable[[str], list[str]]
STOP_TOKEN = "\0 "  # in no model's vocabulary
# A longer token is data, such as an encoded image, and is truncated.
MAX_TOKEN_LENGTH = 1000
_MAX_COMPOUND_WORDS = 6  # in a compound that is looked up in the vocabulary
# Latin, Greek and Cyrillic letters that have a case, and that no normal form changes.
_CASED_LETTERS = "A-Za-zÀ-ÖØ-öø-įı-žΑ-ΡΣ-ώЀ-ҁ"
# Fast path: most chunks are one word, number or compound with surrounding punctuation. The final
# punctuation is followed by no other, with which it could form an emoticon.
LEADING_PUNCTUATION, TRAILING_PUNCTUATION, FINAL_PUNCTUATION = '"“«¿¡([$£€', ',.!?"”»)]%>', ";:"
_SIMPLE_CHUNK = re.compile(
    rf"([{re.escape(LEADING_PUNCTUATION)}]*+)"
    rf"(?:([{_CASED_LETTERS}0-9]{{1,99}}+|[0-9]{{1,9}}(?:[.,][0-9]{{1,9}}){{1,9}})"
    r"|([A-Za-z0-9]{1,99}+(?:[-/'][A-Za-z0-9]{1,99}+){1,5}))"
    rf"([{re.escape(TRAILING_PUNCTUATION)}]*+[{FINAL_PUNCTUATION}]?)"
)
_PAIR_OR_POSSESSIVE = re.compile("([A-Za-z0-9]{1,99}+)(?:[-/]([A-Za-z0-9]{1,99})|(?<=...)'s)")
# Nearly all other chunks contain only these letters and common punctuation.
_is_common_text = re.compile(rf"[!-~{_CASED_LETTERS}‘’“”«»–—…£€]*").fullmatch
_LETTER = r"[^\W_\p{M}\p{Cf}\p{Pc}ʼ\u0640]"
_NO_SYMBOLS = "(?!)"
_EMOTICON = r"[:;=][-']?(?:\)|[(DdPp](?!\w))|\([:;](?![-()\w])|^\):|<3(?!\w)"
# Inside a phrase this punctuation is a boundary, and not part of a symbol.
_INNER_PUNCTUATION = re.compile(r"(?<=[^\W_]{2})[.,;:](?= \w)")
_INNER_SEPARATOR = re.compile("(['_]+)")
_HTML_ENTITY = re.compile(r"&(?:amp;)*#?\w{1,32};")


class PackedWords(Protocol):
    """The part of `Vocabulary` that tokenization uses."""

    text: Ints
    starts: Ints

    def __len__(self) -> int: ...
    def __getitem__(self, row: int) -> str: ...
    def find_row(self, word: str) -> int | None: ...
    def find_all(self, words: Iterable[str]) -> Ints: ...


class VocabularyLookup(dict[str, bool]):
    """Caches whether each form is in `words`. `curly_words` are the case-folded words that contain ’."""

    def __init__(self, words: PackedWords, curly_words: frozenset[str]) -> None:
        self._words, self.curly_words = words, curly_words

    def __missing__(self, form: str) -> bool:
        self[form] = is_known = self._words.find_row(form) is not None
        return is_known

    def prefetch_forms(self, chunks: str) -> None:
        """Look up the compounds in `chunks`, and their components, in one batch: several times faster."""
        compounds = re.findall(r"\b[A-Za-z0-9]++(?:(?:[-/&.']|(?<=[0-9]),(?=[0-9]))[A-Za-z0-9]++)+", chunks)
        others = " ".join(filterfalse(_PAIR_OR_POSSESSIVE.fullmatch, compounds))
        forms = list({*compounds, *re.findall("[A-Za-z0-9]+(?:(?<=[0-9])[.,][0-9]+)*", others)})
        self.clear()
        self.update(zip(forms, (self._words.find_all(forms) >= 0).tolist(), strict=True))


class _TokenPatterns:
    """The patterns for all of Unicode or, if `is_common`, for common characters with the 2x faster `re`."""

    def __init__(self, is_common: bool) -> None:
        letter, cased_letter, ignorable, emoji = r"[^\W_]", r"[^\W\d_]", "", ""
        letter_run = f"{letter}++"
        if not is_common:
            letter, cased_letter, ignorable = _LETTER, r"[\p{Lu}\p{Ll}]", f"|{IGNORABLE_MARKS}"
            letter_run = rf"{letter}(?:{letter}+|[\p{{WB=Extend}}\p{{WB=Format}}\p{{WB=ZWJ}}\u0640])*+"
            emoji = f"|{EMOJI}"
        self._compile: Callable[[str], Any] = re.compile if is_common else compile_pattern
        initials = rf"{cased_letter}(?:\.{cased_letter}(?!\w))+\.?"
        word = rf"{initials}|{letter_run}(?:(?:[{APOSTROPHES}·״]|_+|(?<=\d)[.,](?=\d)){letter_run})*"
        compound = rf"(?:{word})(?:[{HYPHENS}/&.](?:{word})){{0,31}}"
        # Hashtags, names such as C++, emoticons, emoji and detached clitics are tokens if the model has them.
        self._vocabulary_symbols = (
            rf"[#@]{compound}|{letter}+[+#]{{1,2}}(?!\w)|[:;=][-']?[()DPp](?!\w)|<3(?!\w)"
            rf"{emoji}|^[{APOSTROPHES}](?:s|d|m|ll|re|ve)$"
        )
        # In counting they are always tokens, so that a document's length does not depend on the query.
        hashtag = rf"(?<!\w)[#@](?={cased_letter})(?:{word})"
        self.counted_symbols = rf"{hashtag}|(?<![-.\w]){cased_letter}(?:\+\+|#)(?!\w)|{_EMOTICON}{emoji}"
        # Emphasis, as in *very* and _very_, does not end a phrase.
        self._tokens = rf"({compound})|(?:[\s_*]{ignorable})+|(.)"
        self.initials, self.word = self._compile(initials), self._compile(word)
        self.word_or_dot = self._compile(rf"{word}|\.")
        self.get_scanner = lru_cache(16)(self._compile_scanner)

    def _compile_scanner(self, symbols: str | None) -> Any:
        """A pattern whose groups are a URL or email, a symbol, a compound, and any other character."""
        return self._compile(f"({URL_OR_EMAIL})|({symbols or self._vocabulary_symbols})|{self._tokens}")


_get_patterns = cache(_TokenPatterns)


def _is_counted_symbol(word: str) -> bool:
    """Whether `word` is one token in counting, whatever the entries."""
    match = _get_patterns(False).get_scanner(_get_patterns(False).counted_symbols).match(word)
    return bool(match and match.end() == len(word) and (match[1] or match[2]))


def find_symbol_entries(entries: Iterable[str]) -> frozenset[str]:
    """The words in `entries` that begin or end with a symbol, such as `$`, `#metoo` and `>:(`.

    The result is empty if counting keeps all of them as tokens by default.
    """
    words = {
        word
        for entry in entries
        for word in _INNER_PUNCTUATION.sub("", entry).split()
        if not (is_letter(word[0]) and is_letter(word[-1]))
        and not _get_patterns(bool(_is_common_text(word))).initials.fullmatch(word)
    }
    if all(map(_is_counted_symbol, words)):
        return frozenset()
    return frozenset(symbol for word in words for symbol in fold_case(normalize_marks(word)).split())


def _build_alternation(symbols: Iterable[str], ignorable: str) -> str:
    def build_symbol_pattern(symbol: str) -> str:
        # In "(Reuters):" the bracket closes a parenthesis, and does not start an emoticon.
        prefix = r"(?<!\w)" if symbol[0].isalnum() or symbol[0] == ")" else ""
        suffix = r"(?!\w)" if symbol[-1].isalnum() or symbol[-1] == "(" else ""
        # The `fair-` of `fair-*` starts a compound.
        suffix = r"(?=[^\W_]|$)" if symbol[-1] == "-" and symbol[:-1].isalpha() else suffix
        separator = "" if symbol.isascii() else ignorable
        return prefix + separator.join(map(re.escape, symbol)) + suffix

    sorted_symbols = sorted(symbols, key=lambda symbol: (-len(symbol), symbol))
    return f"(?i:{'|'.join(map(build_symbol_pattern, sorted_symbols)) or _NO_SYMBOLS})"


@lru_cache(1024)
def _unescape_entity(entity: str) -> str:
    return html.unescape(html.unescape(entity))


def unescape_entities(text: str) -> str:
    return _HTML_ENTITY.sub(lambda entity: _unescape_entity(entity[0]), text) if "&" in text else text


class RuleSplitter:
    """Splits by character rules alone, with no vocabulary.

    Unless `symbols` is None, each of them is also a token, as are hashtags, emoji and common emoticons.
    """

    def __init__(
        self, tokenize: TokenizerName, symbols: frozenset[str] | None = None, use_icu: bool = True
    ) -> None:
        default_segmenter = segment_with_icu if use_icu else None
        self._segment = segment_with_sudachi if tokenize == "japanese" else default_segmenter
        self._symbols = symbols
        self._get_symbol_pattern = cache(self._build_symbol_pattern)
        # A chunk can contain a symbol only if it has its marker. An alphanumeric symbol's is a space.
        self.symbol_markers = frozenset(
            next(character for character in symbol + " " if not character.isalnum())
            for symbol in symbols or ()
        )

    def _build_symbol_pattern(self, is_common: bool) -> str | None:
        if self._symbols is None:
            return _NO_SYMBOLS
        if is_common:
            alternation = _build_alternation(filter(_is_common_text, self._symbols), "")
        else:
            alternation = _build_alternation(self._symbols, f"{IGNORABLE_MARKS}*")
        return f"{alternation}|{_get_patterns(is_common).counted_symbols}"

    def __call__(self, chunk: str) -> list[str]:
        if (match := _SIMPLE_CHUNK.fullmatch(chunk)) and self.symbol_markers.isdisjoint(chunk):
            prefix, word, compound, suffix = match.groups()
            if word or " " not in self.symbol_markers:
                tokens = [word] if word else self._split_compound(compound, _get_patterns(True))
                return [STOP_TOKEN, *tokens, STOP_TOKEN][not prefix : None if suffix else -1]
        chunk = unescape_entities(chunk)
        is_common = bool(_is_common_text(chunk))
        tokens = self._scan_chunk(chunk, _get_patterns(is_common), self._get_symbol_pattern(is_common))
        return tokens if len(chunk) <= MAX_TOKEN_LENGTH else [token[:MAX_TOKEN_LENGTH] for token in tokens]

    def _scan_chunk(self, chunk: str, patterns: _TokenPatterns, symbols: str | None) -> list[str]:
        tokens = []
        for link, symbol, compound, punctuation in patterns.get_scanner(symbols).findall(chunk):
            if link or (compound.isascii() and compound.isalnum()):
                tokens.append(link or compound)
            elif compound or symbol:
                tokens += (
                    self._split_compound(compound, patterns)
                    if compound
                    else self._split_symbol(symbol, patterns)
                )
            # The dot of U.S. may end a sentence too.
            if (punctuation or (compound or symbol).endswith(".")) and tokens[-1:] != [STOP_TOKEN]:
                tokens.append(STOP_TOKEN)
        return [*tokens, STOP_TOKEN] if chunk.endswith("-") and tokens[-1:] != [STOP_TOKEN] else tokens

    def _split_symbol(self, symbol: str, patterns: _TokenPatterns) -> list[str]:
        return [normalize_marks(symbol)]

    def _split_compound(self, compound: str, patterns: _TokenPatterns) -> list[str]:
        words = patterns.word_or_dot.findall(compound)
        return [
            token for word in words for token in ([STOP_TOKEN] if word == "." else self._split_word(word))
        ]

    def _split_word(self, word: str) -> list[str]:
        word = normalize_marks(word)
        if word[1:2] == "." and word[0].isalpha():
            return [word.removesuffix(".") + "."]
        if self._segment and not word.isascii() and compile_pattern(UNSPACED).search(word):
            return [segment for segment in self._segment(word) if compile_pattern(_LETTER).search(segment)]
        return [word] if word else []


class VocabularySplitter(RuleSplitter):
    """Splits into the longest forms in the vocabulary. A word with no known component is not split."""

    def __init__(
        self, tokenize: TokenizerName, in_vocabulary: VocabularyLookup, keep_unknown_emoji: bool = True
    ) -> None:
        super().__init__(tokenize)
        self._in_vocabulary, self._keep_unknown_emoji = in_vocabulary, keep_unknown_emoji

    def _build_symbol_pattern(self, is_common: bool) -> None:
        return None

    def _find_spelling(self, form: str) -> list[str]:
        """A one-element list of the vocabulary's spelling of `form`, or an empty list."""
        if len(form) > MAX_TOKEN_LENGTH:
            return []
        if self._in_vocabulary[form]:
            return [form]
        if form.isascii() and "'" not in form and "`" not in form:
            return []
        form = normalize_marks(form)
        curly_form, emoji_form = form.replace("'", "’"), form + "\ufe0f"
        spellings = [
            form,
            *[curly_form] * (fold_case(curly_form) in self._in_vocabulary.curly_words),
            *[emoji_form] * (not form.isascii()),
        ]
        return [spelling for spelling in spellings if self._in_vocabulary[spelling]][:1]

    def _split_symbol(self, symbol: str, patterns: _TokenPatterns) -> list[str]:
        if tokens := self._find_spelling(symbol):
            return tokens
        if self._keep_unknown_emoji and not symbol.isascii() and compile_pattern(EMOJI).match(symbol):
            return self._find_spelling(remove_skin_tones(symbol)) or [normalize_marks(symbol)]
        return self._scan_chunk(symbol, patterns, _NO_SYMBOLS)

    def _split_compound(self, compound: str, patterns: _TokenPatterns) -> list[str]:
        if compound_tokens := self._find_spelling(compound):
            return compound_tokens
        # Fast path: most are a hyphenated pair or a possessive.
        if match := _PAIR_OR_POSSESSIVE.fullmatch(compound):
            return [match[1], match[2]] if match[2] else [match[1], *self._find_spelling("'s")]
        word_spans = [word.span() for word in patterns.word.finditer(compound)]
        if len(word_spans) == 1:
            return self._split_unknown_word(compound)
        tokens, index = [], 0
        while index < len(word_spans):
            start = word_spans[index][0]
            tokens += [STOP_TOKEN] * (compound[start - 1 : start] == ".")
            for last_index in reversed(range(index, min(len(word_spans), index + _MAX_COMPOUND_WORDS))):
                if known_tokens := self._find_spelling(compound[start : word_spans[last_index][1]]):
                    break
            tokens += known_tokens or self._split_unknown_word(compound[start : word_spans[index][1]])
            index = last_index + 1
        return tokens

    def _split_unknown_word(self, word: str) -> list[str]:
        """The tokens for an out-of-vocabulary `word`."""
        if len(segments := self._split_word(word)) != 1:
            return segments
        (word,) = segments
        if stem := get_negated_verb(word):
            contraction = self._find_spelling(word[-3:])
            verb = (contraction and self._find_spelling(word[:-3])) or self._find_spelling(stem)
            if verb and (negation := contraction or self._find_spelling("not")):
                return verb + negation
        components = _INNER_SEPARATOR.split(word[:MAX_TOKEN_LENGTH])
        # Always split off 's: the York of New York's may be in the vocabulary only as part of a phrase.
        tokens, should_split = [], word[-2:].lower() == "'s"
        for index in range(0, len(components), 2):
            component = components[index]
            prefix, suffix = (
                "".join(components[index - 1 : index]),
                "".join(components[index + 1 : index + 2]),
            )
            # One or two letters next to an apostrophe are a clitic: the 's of bank's, or the l' of l'argent.
            is_clitic = len(component) <= 2 and "'" in (prefix, suffix)
            known_tokens = self._find_spelling(prefix + component + suffix) if is_clitic else []
            if not known_tokens and (prefix + component).lower() != "'s":
                known_tokens = self._find_spelling(component)
            is_stem = not is_clitic or (not index and len(component) >= len(components[-1]))
            tokens += known_tokens or [component] * is_stem
            should_split |= bool(known_tokens)
        return tokens if should_split else self._find_spelling(word.removesuffix(".")) or [word]


def split_at_whitespace(chunk: str) -> list[str]:
    return [token[:MAX_TOKEN_LENGTH] for token in unicodedata.normalize("NFC", chunk).split()]


def create_legacy_splitter(tokenize: TokenizerName) -> SplitFunction:
    """The splitter of qlsets 0.1, which its models and checkpoints were trained with."""

    def split_chunk(chunk: str) -> list[str]:
        text = unicodedata.normalize("NFC", chunk)
        if tokenize == "spaces":
            return text.split()
        if tokenize == "japanese":
            text = unicodedata.normalize("NFC", " ".join(segment_with_sudachi(text)))
        return compile_pattern(r"\w+(?:'\w+)*").findall(text.lower().replace("’", "'"))

    return split_chunk


def chain_splitters(
    primary: SplitFunction, in_vocabulary: VocabularyLookup, fallback: SplitFunction
) -> SplitFunction:
    """Use `primary` for a chunk if all its tokens are in the vocabulary, and otherwise `fallback`."""

    def split_chunk(chunk: str) -> list[str]:
        tokens = [] if chunk.isascii() and chunk.isalnum() else primary(chunk)
        if not tokens or not all(map(in_vocabulary.__getitem__, tokens)):
            return fallback(chunk)
        return [STOP_TOKEN] * (not is_letter(chunk[0])) + tokens + [STOP_TOKEN] * (not is_letter(chunk[-1]))

    return split_chunk
