"""Converting the entries of word lists to sequences of terms, and finding the tokens that a term matches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Ints
from qlsets.core.errors import emit_warning, format_list
from qlsets.documents.tokens import TokenizerConfig, TokenTypes
from qlsets.text.globs import WILDCARDS, compile_glob, is_glob, split_literals
from qlsets.text.normalization import contract_negation, fold_case, is_letter, list_match_forms
from qlsets.text.splitters import find_symbol_entries

# Rare letters substitute for the wildcards inside a word, so that the tokenizer does not split it there.
_PLACEHOLDERS = "ǁǂ"
_HIDE_WILDCARDS, _RESTORE_WILDCARDS = (
    str.maketrans(WILDCARDS, _PLACEHOLDERS),
    str.maketrans(_PLACEHOLDERS, WILDCARDS),
)
_MAX_VARIANTS = 16
_is_word_with_suffix = re.compile("[a-z]{2,}[.-]").fullmatch
# Regular expression syntax or a part-of-speech tag next to a word, or three items of a list.
_UNSUPPORTED_SYNTAX = re.compile(r"\w{3}(?:[|\[(\\$]|\.[*+]|#\w)|(?:\||\\b)\w{3}|\w[,;][^,;]+\w[,;] ?\w")


class Term(NamedTuple):
    """One token of an entry. `allows_boundary` is set if punctuation precedes it, as in *St. Louis*."""

    word: str
    is_glob: bool
    allows_boundary: bool


type Phrase = tuple[Term, ...]


class _Segment(NamedTuple):
    """A run of literal words, or one glob with its leading and trailing wildcards separated from `text`."""

    text: str
    is_glob: bool = False
    prefix: str = ""
    suffix: str = ""


def _split_segments(entry: str) -> list[_Segment]:
    if "*" not in entry and "?" not in entry:
        return [_Segment(entry)]
    words, segments = entry.split(), []
    # In a phrase that has a word, a lone `*` matches any token.
    has_words = any(map(str.isalpha, entry))
    for are_globs, run in groupby(words, lambda word: is_glob(word) or (has_words and word == "*")):
        if not are_globs:
            segments.append(_Segment(" ".join(run)))
            continue
        for word in run:
            text = word.strip(WILDCARDS) or word
            prefix, _, suffix = word.partition(text)
            segments.append(_Segment(text.translate(_HIDE_WILDCARDS), True, prefix, suffix))
    return segments


def find_extra_symbols(entries: Iterable[str]) -> frozenset[str]:
    """Return the symbols that the tokenizer must keep as tokens for `entries` to match."""
    return find_symbol_entries(
        " ".join(segment.text for segment in _split_segments(entry))
        for entry in entries
        if not entry.removesuffix("*").isalnum()
    )


def can_share_tokens(entries: Iterable[str], symbols: frozenset[str]) -> bool:
    """Whether a list with `symbols` scores the same when tokenized with the symbols of other such lists.

    A symbol such as `mr.` or `fair-` changes no token count or boundary, and still matches `mr` or `fair`.
    Only the wildcard `?` can detect it.
    """
    return all(map(_is_word_with_suffix, symbols)) and "?" not in "".join(entries)


def _list_contractions(phrase: Phrase) -> list[Phrase]:
    """Return `phrase` and its variants with *n't*: `n't good` for `not good`, `don't go` for `do not go`."""
    variants = [phrase]
    for index in reversed(range(len(phrase))):
        if phrase[index].word == "not" and len(phrase) > 1 and len(variants) < _MAX_VARIANTS:
            start = max(index - 1, 0)
            term = phrase[start]._replace(word=contract_negation(phrase[start].word if index else ""))
            variants += [(*variant[:start], term, *variant[index + 1 :]) for variant in variants]
    return variants


def tokenize_entries(config: TokenizerConfig, entries: Sequence[str], case: bool) -> dict[str, list[Phrase]]:
    """Return each entry's phrases: the entry as written, and then its other spellings.

    Models spell *New York* as `new_york`, so an underscore also matches a space.
    """
    variants = {
        (entry, form): _split_segments(form)
        for entry in entries
        for form in dict.fromkeys((entry, entry.replace("_", " ")))
    }
    tokenizer = config.create_tokenizer()
    tokens = tokenizer.encode([segment.text for segments in variants.values() for segment in segments])
    ids, boundaries, ranges = (
        tokens.ids.tolist(),
        tokens.boundaries.tolist(),
        pairwise(tokens.starts.tolist()),
    )
    forms = [list_match_forms(spelling, case)[0] for spelling in tokenizer.spellings]

    def iter_terms(segments: list[_Segment]) -> Iterator[Term]:
        previous_text = ""
        for segment, (start, stop) in zip(segments, ranges, strict=False):
            follows_symbol = bool(previous_text) and not all(
                map(is_letter, previous_text[-1] + segment.text[0])
            )
            for offset in range(start, stop):
                word = literal = forms[ids[offset]]
                if segment.is_glob:
                    word = word.translate(_RESTORE_WILDCARDS)
                    word = segment.prefix * (offset == start) + word + segment.suffix * (offset == stop - 1)
                yield Term(word, word != literal, boundaries[offset] if offset > start else follows_symbol)
            previous_text = segment.text

    phrases: dict[str, list[Phrase]] = {entry: [] for entry in entries}
    for (entry, _), segments in variants.items():
        if phrase := tuple(iter_terms(segments)):
            phrases[entry] += [phrase] if len(phrase) == 1 else _list_contractions(phrase)
    return phrases


def report_unmatchable_entries(phrases: dict[str, list[Phrase]]) -> None:
    """Warn of the entries that have no token, and of those whose syntax is matched only literally."""
    if empty_entries := [ascii(entry) for entry in phrases if not phrases[entry] and entry.strip()]:
        emit_warning(f"these entries have no token, so they can never match: {format_list(empty_entries)}")
    if literal_entries := [f'"{entry[:40]}"' for entry in phrases if _UNSUPPORTED_SYNTAX.search(entry)]:
        emit_warning(
            "an entry is one word or phrase, and its only wildcards are * and ?, so these can match nothing "
            f"but their literal text: {format_list(literal_entries, 5)}"
        )


class TermIndex:
    """Finds the ids of the token types that match terms. With `case`, matching is case-sensitive."""

    def __init__(self, token_types: TokenTypes, case: bool) -> None:
        self._token_types, self._case = token_types, case

    @cached_property
    def _spellings(self) -> list[str]:
        return self._token_types.load_spellings()

    @cached_property
    def _joined_forms(self) -> tuple[str, Ints]:
        """The case-folded forms of all token types in one string, and the end offset of each type."""
        lines = [" ".join(list_match_forms(spelling)) + " " for spelling in self._spellings]
        return "".join(lines), np.cumsum(list(map(len, lines)))

    def _find_substring(self, substring: str) -> Ints:
        text, ends = self._joined_forms
        offsets = [match.start() for match in re.finditer(re.escape(substring), text)]
        return np.unique(np.searchsorted(ends, offsets, "right"))

    def _filter_candidates(self, term: Term, ids: Ints) -> Ints:
        is_match = compile_glob(term.word) if term.is_glob else term.word.__eq__
        forms = (list_match_forms(self._spellings[token_id], self._case) for token_id in ids.tolist())
        return np.compress([any(map(is_match, token_forms)) for token_forms in forms], ids)

    def find_tokens(self, terms: Sequence[Term]) -> list[Ints]:
        """Return the token ids of each term. Its literal text selects candidates, which are then verified."""
        words = [fold_case(term.word) if self._case else term.word for term in terms]
        literals = [
            split_literals(word) if term.is_glob else [word] for term, word in zip(terms, words, strict=True)
        ]
        candidates = self._token_types.find_spellings((parts[0], len(parts) > 1) for parts in literals)
        for index, (term, parts) in enumerate(zip(terms, literals, strict=True)):
            if not parts[0] and any(parts):
                candidates[index] = self._find_substring(max(parts, key=len))
            if self._case or term.word not in (parts[0], parts[0] + "*"):
                candidates[index] = self._filter_candidates(term, candidates[index])
        return candidates
