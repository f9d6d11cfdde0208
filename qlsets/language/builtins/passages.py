"""Splitting documents into passages."""

import re
from functools import partial
from typing import Literal

from qlsets.core.errors import QlsError, emit_warning
from qlsets.documents.passages import (
    Splitter,
    split_at_matches,
    split_documents,
    split_paragraphs,
    split_sentences,
)
from qlsets.documents.sources import DocumentSource
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import Docs
from qlsets.tables.table import Table

PassageUnit = Literal["sentence", "paragraph"]


@builtin('split("data/news.csv", by=sentence)')
def split(
    _: Context,
    docs: Docs,
    *,
    by: PassageUnit | None = None,
    at: str | None = None,
    language: str = "en",
    column: str | int | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Table:
    """A row for each sentence or paragraph of the documents, or each passage between a regex's matches."""
    if (by is None) == (at is None):
        raise QlsError("split needs either by= or at=", 'write by=sentence, by=paragraph or at="regex"')
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_]\w{2,8})?", language):
        raise QlsError(f'language must be a code such as "en" or "de", not "{language}"')
    split_texts: Splitter = (
        partial(split_sentences, language=language) if by == "sentence" else split_paragraphs
    )
    if at is not None:
        try:
            split_texts = partial(split_at_matches, pattern=re.compile(at, re.MULTILINE))
        except re.PatternError as error:
            raise QlsError(f"at= is not a valid regular expression: {error}") from error
    source = DocumentSource(docs, column, encoding, header, sheet, is_one_document=by != "sentence")
    passages = split_documents(source, split_texts)
    if at is not None and max(passages.get_column("passage"), default=0) < 2:
        emit_warning(f'at="{at}" divides no document')
    return passages
