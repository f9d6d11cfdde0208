"""Running scorers over a collection, to build the tables of `score` and `search`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import chain, groupby

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.errors import emit_warning, format_count, format_list
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import get_core_count, map_ahead
from qlsets.documents.attribution import Attribution, find_highlights, iter_attributions
from qlsets.documents.collection import DocumentBatch, DocumentCollection
from qlsets.documents.counting import CountScorer
from qlsets.documents.protocols import DocumentScorer, prepare_scorers
from qlsets.documents.tokens import Tokenization, TokenizerConfig, TokenTypes
from qlsets.tables.columns import Cells
from qlsets.tables.table import Highlight, Table, deduplicate_names

# Highlighting is slow, and nobody reads more rows than this.
_MAX_HIGHLIGHTED_ROWS = 1000
# Any real text has some unknown words, so only a larger fraction than this gives a warning.
_MAX_UNKNOWN_FRACTION = 0.1


def _warn_of_unknown_words(tokenization: Tokenization) -> None:
    token_count = sum(int(tokens.starts[-1]) for tokens in tokenization)
    unknown_count = token_count - sum(int(tokens.known_counts.sum()) for tokens in tokenization)
    if unknown_count > _MAX_UNKNOWN_FRACTION * token_count:
        tokens = next(tokens for tokens in tokenization if (tokens.known_counts < tokens.sizes).any())
        counts = np.bincount(tokens.ids[~tokens.types.is_known[tokens.ids]])
        spellings, top_ids = tokens.types.load_spellings(), np.argsort(-counts, kind="stable")[:5]
        examples = format_list([spellings[token_id][:40] for token_id in top_ids if counts[token_id]])
        amount = f"{format_count(unknown_count, 'unknown word')} of {token_count:,}"
        emit_warning(f"skipped {amount} in the documents, such as {examples}")


def _tokenize_for_scorers(
    docs: DocumentCollection, scorers: Sequence[DocumentScorer]
) -> dict[TokenizerConfig, Tokenization]:
    return docs.get_tokenizations(config for scorer in scorers if (config := scorer.tokenizer_config))


def _map_batches[T](
    docs: DocumentCollection, scorers: Sequence[DocumentScorer], function: Callable[[DocumentBatch], T]
) -> Iterator[T]:
    """Apply `function` in parallel to each batch of `docs`, tokenized as `scorers` require."""
    tokenizations = _tokenize_for_scorers(docs, scorers)
    prepare_scorers(scorers, docs)

    def process_batch(batch: DocumentBatch) -> tuple[int, T]:
        return len(batch), function(batch)

    done_count, batches = 0, docs.iter_batches(tokenizations)
    for _, segment in groupby(batches, lambda batch: [tokens.types for tokens in batch.tokens.values()]):
        # The first batch runs alone: the scorers then cache a value per token type, which threads share.
        first_result = process_batch(next(segment))
        with closing(map_ahead(process_batch, segment, get_core_count())) as results:  # noqa: B031
            for row_count, result in chain([first_result], results):
                yield result
                report_progress(Progress("score", done_count := done_count + row_count, len(docs)))
    for config, tokenization in tokenizations.items():
        if config.symbol_entries is None:
            _warn_of_unknown_words(tokenization)


def _build_explainer(
    scorer: DocumentScorer, word_count: int
) -> Callable[[DocumentBatch, Iterable[int]], Iterator[Attribution]]:
    """Return a function that yields the top `word_count` words for the given rows of a batch."""
    get_spellings = lru_cache(1)(TokenTypes.load_spellings)

    def explain_rows(batch: DocumentBatch, rows: Iterable[int]) -> Iterator[Attribution]:
        if scorer.tokenizer_config is None:
            return ({} for _ in rows)
        tokens, evidence = batch.tokens[scorer.tokenizer_config], scorer.find_evidence(batch)
        return iter_attributions(tokens, evidence, rows, get_spellings(tokens.types), word_count)

    return explain_rows


def score_documents(
    docs: DocumentCollection,
    names: Sequence[str],
    scorers: Sequence[DocumentScorer],
    why: int = 0,
    include_text: bool = False,
) -> Table:
    """Return a row per document: its metadata, its token counts if a scorer tokenizes, and its scores."""
    source_table = docs.metadata.concat_columns(docs.texts) if include_text else docs.metadata
    config = next((scorer.tokenizer_config for scorer in scorers if scorer.tokenizer_config), None)
    why_names = [] if not why else ["why"] if len(names) == 1 else [f"why_{name}" for name in names]
    count_names = ["tokens", "known"] if config else []
    requested_names = [*docs.metadata.columns, *["text"] * include_text, *count_names, *names, *why_names]
    columns = deduplicate_names(requested_names)
    if renames := [
        f"{old} as {new}" for old, new in zip(requested_names, columns, strict=True) if old != new
    ]:
        emit_warning(f"duplicate column names were renamed: {format_list(renames)}")
    explainers = [_build_explainer(scorer, why) for scorer in scorers if why]

    def build_table(batch: DocumentBatch) -> Table:
        scores = [scorer.score_batch(batch) for scorer in scorers]
        counts = [batch.tokens[config].sizes, batch.tokens[config].known_counts] if config else []
        words = [list(map(", ".join, explain_rows(batch, range(len(batch))))) for explain_rows in explainers]
        why_columns = [Cells([list(cells)], [str]) for cells in words]  # text even if there are no rows
        return Table(columns[len(source_table.columns) :], [*counts, *scores, *why_columns])

    return source_table.concat_columns(Table.concat(_map_batches(docs, scorers, build_table)))


def _find_top_documents(docs: DocumentCollection, scorer: DocumentScorer, n: int) -> tuple[Ints, Floats]:
    """Return the rows and scores of the top `n` documents. Ties are in document order."""
    rows, top_scores, start = np.zeros(0, np.intp), np.zeros(0), 0
    for scores in _map_batches(docs, [scorer], scorer.score_batch):
        is_candidate = scores > (top_scores.min(initial=np.inf) if len(top_scores) == n else -np.inf)
        # A count of 0 is not a match.
        indices = np.flatnonzero(is_candidate & ((scores != 0) | (not isinstance(scorer, CountScorer))))
        rows, top_scores = np.append(rows, start + indices), np.append(top_scores, scores[indices])
        order = np.argsort(-top_scores, kind="stable")[:n]
        rows, top_scores, start = rows[order], top_scores[order], start + len(scores)
    return rows, top_scores


def search_documents(docs: DocumentCollection, scorer: DocumentScorer, n: int, why: int) -> Table:
    """Return the top `n` documents, each with its text, its degree and its top `why` words."""
    rows, scores = _find_top_documents(docs, scorer, n)
    attributions: dict[int, Attribution] = {row: {} for row in rows.tolist()}
    sorted_rows, start, explain_rows = np.sort(rows), 0, _build_explainer(scorer, why)
    for batch in docs.iter_batches(_tokenize_for_scorers(docs, [scorer])):
        if len(batch_rows := sorted_rows[slice(*np.searchsorted(sorted_rows, [start, start + len(batch)]))]):
            attributions.update(
                zip(batch_rows.tolist(), explain_rows(batch, batch_rows - start), strict=True)
            )
        start += len(batch)
    texts = docs.texts.take_rows(rows)
    highlights: list[list[Highlight]] = [[]] * len(rows)
    if scorer.tokenizer_config:
        tokenizer = scorer.tokenizer_config.create_tokenizer()
        for index, text in zip(range(_MAX_HIGHLIGHTED_ROWS), texts.get_column("text"), strict=False):
            highlights[index] = find_highlights(tokenizer, text, attributions[rows[index]])
    results = texts.concat_columns(
        Table.from_columns(degree=scores, why=map(", ".join, attributions.values()))
    )
    results = Table(results.columns, results.cells, highlights=Cells.from_values(highlights))
    # Here a name clash renames the source's column, as when the result of a search is searched again.
    metadata = docs.metadata.take_rows(rows)
    names = deduplicate_names(results.columns + metadata.columns)[len(results.columns) :]
    return metadata.replace_columns(names, metadata.cells).concat_columns(results)
