"""Splitting documents into sentences, paragraphs, or the passages between the matches of a regex."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from itertools import accumulate, batched, chain, pairwise

import numpy as np
lazy from icu4py.breakers import SentenceBreaker

from qlsets.core.progress import Progress, report_progress
from qlsets.documents.sources import DocumentSource
from qlsets.tables.table import Table, deduplicate_names

# Yields the passages of each text.
type Splitter = Callable[[list[str]], Iterator[list[str]]]

_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
_SENTENCE_END_OF_LINE = re.compile(r"""(?<=[.!?…。！？])["'”’»)]*+[^\S\n]*+\n""")
# ICU's English abbreviations, such as Mr. and Prof., lack these.
_ABBREVIATION = re.compile(r"\.(?:(?<=\b(?:Dr|St)\.)|(?<=\b(?:Gen|Gov|Rev|Sen|U\.S|U\.K)\.))")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_NEW_COLUMNS = ("document", "passage", "text")


def split_paragraphs(texts: list[str]) -> Iterator[list[str]]:
    """Split at blank lines or, in a text without any, after each line that ends a sentence."""
    for raw_text in texts:
        text = raw_text.replace("\r\n", "\n").strip()
        if len(paragraphs := _BLANK_LINE.split(text)) == 1:
            ends = [match.end() for match in _SENTENCE_END_OF_LINE.finditer(text)]
            paragraphs = [text[start:end] for start, end in pairwise([0, *ends, len(text)])]
        yield paragraphs


def split_sentences(texts: list[str], language: str) -> Iterator[list[str]]:
    """A sentence continues over a line break, but not over a blank line."""
    paragraphs_by_text = [_BLANK_LINE.split(text.replace("\r\n", "\n")) for text in texts]
    # A breaker is slow to create, so one gets all the texts. Each replacement keeps the offsets.
    joined_text = "\n".join(part.replace("\n", " ") for part in chain.from_iterable(paragraphs_by_text))
    joined_text = _SURROGATE.sub("\ufffd", _ABBREVIATION.sub(",", joined_text))
    ends = list(accumulate(map(len, SentenceBreaker(joined_text, f"{language}@ss=standard"))))
    offset = 0
    for paragraphs in paragraphs_by_text:
        sentences: list[str] = []
        for paragraph in paragraphs:
            inner_ends = ends[bisect(ends, offset) : bisect(ends, offset + len(paragraph))]
            bounds = [0, *(end - offset for end in inner_ends), len(paragraph)]
            sentences += [paragraph[start:end] for start, end in pairwise(bounds)]
            offset += len(paragraph) + 1
        yield sentences


def split_at_matches(texts: list[str], pattern: re.Pattern[str]) -> Iterator[list[str]]:
    """Unlike `re.split`, omit what the groups of `pattern` capture."""
    for text in texts:
        offsets = [0, *chain.from_iterable(match.span() for match in pattern.finditer(text)), len(text)]
        yield [text[start:end] for start, end in batched(offsets, 2, strict=True)]


def split_documents(source: DocumentSource, split_texts: Splitter) -> Table:
    """Return a row per non-blank passage: its source's columns, `document`, `passage` and `text`."""

    def iter_tables() -> Iterator[Table]:
        document_count = 0
        for metadata, texts, progress in source.iter_batches():
            passages = [list(filter(None, map(str.strip, parts))) for parts in split_texts(texts)]
            counts = np.fromiter(map(len, passages), np.int64)
            row_indices = np.repeat(np.arange(len(texts)), counts)
            passage_numbers = np.arange(len(row_indices)) - (counts.cumsum() - counts)[row_indices] + 1
            # On a conflict, the source's column is the one that is renamed.
            names = deduplicate_names([*_NEW_COLUMNS, *metadata.columns])[len(_NEW_COLUMNS) :]
            new_cells = (row_indices + document_count + 1, passage_numbers, chain.from_iterable(passages))
            yield Table([*names, *_NEW_COLUMNS], [*metadata.take_rows(row_indices).cells, *new_cells])
            document_count += len(texts)
            report_progress(Progress("read", progress, 1))
        report_progress(Progress("read", 1, 1))

    return Table.concat(iter_tables())
