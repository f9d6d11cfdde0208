"""Explaining a document's score: the words that contribute most, and their positions in its text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qlsets.documents.counting import TokenMatches
from qlsets.documents.tokens import TokenBatch
from qlsets.tables.table import Highlight
from qlsets.text.tokenizer import Tokenizer

# Lowercase words and phrases, best first, each with the contribution of one occurrence to the score.
type Attribution = dict[str, float]

# Locating tokens is slow, so it is done for only one page of a long text.
_PAGE_PATTERN = re.compile(r".{1,2000}(?:\s|\Z)|.{1,2000}", re.DOTALL)


def iter_attributions(
    tokens: TokenBatch, evidence: Sequence[TokenMatches], rows: Iterable[int], spellings: list[str], n: int
) -> Iterator[Attribution]:
    """Yield the top `n` words of each of `rows`. Lists are interleaved, so `A & B` shows both operands."""
    match_starts = [np.searchsorted(matches.offsets, tokens.starts).tolist() for matches in evidence]
    ids = tokens.ids.data
    for row in rows:
        ranking = []
        for matches, starts in zip(evidence, match_starts, strict=True):
            word_values = defaultdict(list)
            fields = (field[starts[row] : starts[row + 1]].tolist() for field in matches)
            for offset, length, value in zip(*fields, strict=True):
                word = " ".join([spellings[token_id] for token_id in ids[offset : offset + length]])
                word_values[word.lower()].append(value)
            totals = sorted((-sum(values), word, values[0]) for word, values in word_values.items())
            ranking += [(rank, *total) for rank, total in enumerate(totals[:n])]
        yield dict(list({word: value for _, _, word, value in sorted(ranking)}.items())[:n])


def find_highlights(tokenizer: Tokenizer, text: str, attribution: Attribution) -> list[Highlight]:
    """Locate the words of `attribution` on the page of `text` where their total contribution is highest."""
    if not attribution:
        return []
    patterns = {re.compile(rf"{re.escape(word)}(?![a-z])"): value for word, value in attribution.items()}

    def score_page(page: re.Match[str]) -> float:
        lowercase_text = page[0].lower()
        return sum(value for pattern, value in patterns.items() if pattern.search(lowercase_text))

    page = max(_PAGE_PATTERN.finditer(text), key=score_page)
    spans = tokenizer.locate_tokens(page[0])
    words = [tokenizer.spellings[token_id].lower() for _, _, token_id in spans]
    phrases = [(phrase.split(" "), value) for phrase, value in attribution.items()]
    return [
        (page.start() + start, page.start() + spans[index + len(phrase) - 1][1], value)
        for index, (start, _, _) in enumerate(spans)
        for phrase, value in phrases
        if words[index : index + len(phrase)] == phrase
    ]
