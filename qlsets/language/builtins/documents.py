"""Scoring, searching and comparing texts."""

from pathlib import Path

from qlsets.analysis.similarity import pairs
from qlsets.core.errors import QlsError
from qlsets.documents.collection import DocumentCollection
from qlsets.documents.protocols import ScoringMethod, ScoringOptions
from qlsets.documents.scorers import build_scorers, split_query
from qlsets.documents.scoring import score_documents, search_documents
from qlsets.documents.sources import DocumentSource
from qlsets.language.builtins.lists import text as tokenize_text
from qlsets.language.builtins.registry import builtin
from qlsets.language.builtins.sets import jaccard
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import Docs, Labelled, Vector
from qlsets.language.runtime.word_lookup import lookup_list_quietly
from qlsets.lexicons.dictionary import Dictionary
from qlsets.sets.evaluation import evaluate_subspace
from qlsets.sets.expressions import SetTree, WordList
from qlsets.tables.table import Table
from qlsets.text.normalization import TokenizerName

Query = SetTree | Vector | Dictionary


def load_documents(
    context: Context,
    docs: Docs,
    column: str | int | None,
    header: bool | None,
    encoding: str | None,
    sheet: str | int | None = None,
) -> DocumentCollection:
    def read_documents() -> DocumentCollection:
        collection = DocumentCollection(DocumentSource(docs, column, encoding, header, sheet))
        if not isinstance(docs, Path):
            # Each use of a DataFrame or a column makes a new table, so its tokens are cached by content.
            fingerprint = collection.compute_fingerprint()
            collection.tokenizations = context.caches.get_or_compute(
                None, fingerprint, lambda: collection.tokenizations
            )
        return collection

    return context.caches.get_or_compute(docs, (column, header, encoding, sheet), read_documents)


@builtin('score("data/news.csv", Color, Animal - Color, why=3)')
def score(
    context: Context,
    docs: Docs,
    *lists: Labelled[Query],
    column: str | int | None = None,
    method: ScoringMethod | None = None,
    negation: bool = False,
    case: bool = False,
    why: int = 0,
    text: bool = False,
    header: bool | None = None,
    tokenize: TokenizerName | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Table:
    """A row for each document, with its score for each set, vector or category of a dictionary."""
    named_queries = [named_query for label, query in lists for named_query in split_query(label, query)]
    if not named_queries:
        raise QlsError("score needs at least one word list", 'write score("docs.txt", Money, Fear)')
    names, queries = zip(*named_queries, strict=True)
    scorers = build_scorers(
        context, queries, ScoringOptions(method, tokenize, negation, case), lookup_list_quietly
    )
    collection = load_documents(context, docs, column, header, encoding, sheet)
    return score_documents(collection, names, scorers, why, text)


@builtin('search("data/news.csv", <money, debt> & <fear, panic>, 3)')
def search(
    context: Context,
    docs: Docs,
    S: Labelled[Query],
    n: int = 10,
    *,
    column: str | int | None = None,
    method: ScoringMethod | None = None,
    negation: bool = False,
    case: bool = False,
    why: int = 5,
    header: bool | None = None,
    tokenize: TokenizerName | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Table:
    """The n documents that best fit a set or a vector, with their text and the words that earned it."""
    queries = split_query(*S)
    if len(queries) != 1:
        hint = f'name one, as in {S.label}."{queries[0][0]}"' if queries else None
        raise QlsError(f"search ranks by one set, and this dictionary has {len(queries)} categories", hint)
    [scorer] = build_scorers(
        context, [queries[0][1]], ScoringOptions(method, tokenize, negation, case), lookup_list_quietly
    )
    return search_documents(load_documents(context, docs, column, header, encoding, sheet), scorer, n, why)


@builtin('similarity("A boy walks.", "The child runs.")')
def similarity(
    context: Context,
    a: str | WordList,
    b: str | WordList,
    method: pairs.SimilarityMethod = "subspace",
    tokenize: TokenizerName | None = None,
) -> float:
    """How alike two texts or word lists are; 1 for the same words."""
    first, second = (tokenize_text(context, x, tokenize) if isinstance(x, str) else x for x in (a, b))
    tokens = context.lookup_list(first), context.lookup_list(second)
    if not all(lookup.words for lookup in tokens):
        raise QlsError("an empty text or list has no similarity")
    if method == "jaccard":
        return jaccard(context, evaluate_subspace(context, first), evaluate_subspace(context, second))
    return float(pairs.compute_similarities(context.model, [tokens], method)[0])
