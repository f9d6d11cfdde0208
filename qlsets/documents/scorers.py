"""The choice of a scorer for each set, vector or dictionary category."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError, emit_warning, format_list
from qlsets.documents.counting import build_count_scorers
from qlsets.documents.protocols import DocumentScorer, ScoredLeaf, ScoringMethod, ScoringOptions
from qlsets.documents.semantic_scorers import CosineScorer, ListScorer, SoftLists
from qlsets.documents.set_scorer import SetScorer
from qlsets.documents.tokens import TokenizerConfig
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.lexicons.dictionary import Category, Dictionary
from qlsets.sets.evaluation import resolve_context
from qlsets.sets.expressions import SetContext, SetTree, WordList, WordSequence
from qlsets.sets.fuzzy_logic import collect_word_lists, is_exact
lazy from qlsets.documents.sentence_scorer import SentenceScorer

# Looks up a list in a model and expands its wildcards, without reporting unknown words.
type ListLookup = Callable[[Embedding, WordList], TokenVectors]


class VectorQuery(Protocol):
    @property
    def array(self) -> Floats: ...

    @property
    def model(self) -> Embedding | None: ...


type DocumentQuery = SetTree | VectorQuery


def split_query(label: str, query: DocumentQuery | Dictionary) -> list[tuple[str, DocumentQuery]]:
    """Validate `query`, and return the name and query of each of its columns: one per dictionary category."""
    if isinstance(query, Dictionary):
        return [(name, query.get_category(name)) for name in query.categories]
    if isinstance(query, SetTree):
        if is_exact(query):
            hint = "remove span(...), so that each list gives the document a degree"
            raise QlsError(f"{label} is a subspace, and documents are scored against word lists", hint)
        if not any(word.strip() for words in collect_word_lists(query) for word in words.words):
            raise QlsError("the word list is empty")
    return [(label, query)]


def _reject_negation(options: ScoringOptions) -> None:
    if options.negation:
        raise QlsError(
            "negation=true applies to words, and this model encodes whole texts", "remove negation=true"
        )


def _build_leaf_scorers(
    context: SetContext, leaves: Sequence[WordSequence], options: ScoringOptions, lookup_list: ListLookup
) -> dict[WordSequence, DocumentScorer]:
    scorers: dict[WordSequence, DocumentScorer] = {
        leaf: leaf.build_scorer(context, options) for leaf in leaves if isinstance(leaf, ScoredLeaf)
    }
    if not (word_lists := [leaf for leaf in leaves if leaf not in scorers]):
        return scorers
    if context.model.is_contextual:
        _reject_negation(options)
        return scorers | {words: SentenceScorer.from_list(context.model, words) for words in word_lists}
    config = TokenizerConfig(context.model, options.tokenize)
    seeds = {words: lookup_list(context.model, words) for words in word_lists}
    if unknown_words := list(
        dict.fromkeys(word for tokens in seeds.values() for word in tokens.unknown_words)
    ):
        emit_warning(
            f"these words are unknown, so only their spelling is matched: {format_list(unknown_words)}"
        )
    soft_lists = SoftLists(config, seeds, options.negation)
    return scorers | {words: ListScorer(words, soft_lists) for words in word_lists}


def _build_soft_scorers(
    context: SetContext, trees: Sequence[SetTree], options: ScoringOptions, lookup_list: ListLookup
) -> dict[SetTree, DocumentScorer]:
    trees_by_model = defaultdict(list)
    for tree in trees:
        trees_by_model[resolve_context(context, tree).model].append(tree)
    scorers: dict[SetTree, DocumentScorer] = {}
    for model, model_trees in trees_by_model.items():
        leaves = list(dict.fromkeys(leaf for tree in model_trees for leaf in collect_word_lists(tree)))
        leaf_scorers = _build_leaf_scorers(context.for_model(model), leaves, options, lookup_list)
        for tree in model_trees:
            scorers[tree] = SetScorer(tree, {leaf: leaf_scorers[leaf] for leaf in collect_word_lists(tree)})
    return scorers


def _build_cosine_scorer(context: SetContext, vector: VectorQuery, options: ScoringOptions) -> DocumentScorer:
    if options.method == "count":
        raise QlsError("a vector has no words to count", "write a word as a list: <money>")
    if not vector.array.any():
        raise QlsError("the vector is zero, so it has no direction")
    if (model := vector.model or context.model).is_contextual:
        _reject_negation(options)
        return SentenceScorer(model, vector.array)
    return CosineScorer(TokenizerConfig(model, options.tokenize), vector.array, options.negation)


def _is_counted(tree: SetTree, method: ScoringMethod | None) -> bool:
    """A set that has a dictionary's category is counted by default, unless it also has a learned operand."""
    leaves = collect_word_lists(tree)
    if any(isinstance(leaf, ScoredLeaf) for leaf in leaves):
        if method == "count":
            raise QlsError("a learned set has no words to count", "remove method=count")
        return False
    return method == "count" or (method is None and any(isinstance(leaf, Category) for leaf in leaves))


def build_scorers(
    context: SetContext, queries: Sequence[DocumentQuery], options: ScoringOptions, lookup_list: ListLookup
) -> list[DocumentScorer]:
    """Return a scorer for each query."""
    trees = [query for query in queries if isinstance(query, SetTree)]
    counted_trees = [tree for tree in trees if _is_counted(tree, options.method)]
    if options.case and len(counted_trees) < len(queries):
        raise QlsError("case=true applies only to counting", "add method=count")
    scorers: dict[SetTree, DocumentScorer] = dict(
        build_count_scorers(
            context.model, counted_trees, options.tokenize, case=options.case, negation=options.negation
        )
    )
    soft_trees = [tree for tree in trees if tree not in scorers]
    if any(words.weights is not None for tree in soft_trees for words in collect_word_lists(tree)):
        emit_warning("method=soft ignores a dictionary's weights; method=count uses them")
    scorers |= _build_soft_scorers(context, soft_trees, options, lookup_list)
    return [
        scorers[query] if isinstance(query, SetTree) else _build_cosine_scorer(context, query, options)
        for query in queries
    ]
