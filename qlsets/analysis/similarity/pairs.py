"""The similarity of texts or word lists, for many pairs at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from qlsets.analysis.similarity import measures, subspace_f
from qlsets.analysis.similarity.texts import EncodedPairs, PaddedTexts, PairItem, encode_pairs
from qlsets.core.arrays import Floats, normalize_rows
from qlsets.core.errors import QlsError, check_choice, emit_warning, format_count, format_list
from qlsets.core.progress import Progress, report_progress
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.encoders.protocol import TextEncoder
from qlsets.sets.bases import TOLERANCE
from qlsets.sets.subspace import check_angle
from qlsets.text.normalization import TokenizerName

SimilarityMethod = Literal["subspace", "jaccard", "mean", "dynamax", "bertscore"]
METHODS: tuple[SimilarityMethod, ...] = get_args(SimilarityMethod)

# Characters per chunk. A contextual model needs a vector per token, a static one only per distinct word.
_STATIC_CHUNK_SIZE = 2_000_000
_CONTEXTUAL_CHUNK_SIZE = 100_000
_CHARACTERS_PER_WORD = 5


def _parse_item(item: Any, pair_number: int) -> PairItem:
    if isinstance(item, str | TokenVectors):
        return item
    if isinstance(item, Iterable):
        words = list(item)
        if all(isinstance(word, str) for word in words):
            return words
    raise QlsError(f"pair {pair_number:,} holds {item!r:.60}, which is neither a text nor a list of words")


def _parse_pair(pair: Any, pair_number: int) -> list[PairItem]:
    items = [] if isinstance(pair, str | dict) or not isinstance(pair, Iterable) else list(pair)
    if len(items) != 2:
        hint = 'give a list of pairs, such as [("a boy walks", "the child runs")]'
        raise QlsError(f"pair {pair_number:,} is not two texts or word lists: {pair!r:.60}", hint)
    return [_parse_item(item, pair_number) for item in items]


def _iter_chunks(pairs: Iterable[Any], chunk_size: int) -> Iterator[list[PairItem]]:
    """Validate `pairs`, and yield their items, flattened, in chunks of about `chunk_size` characters."""
    chunk: list[PairItem] = []
    size = 0
    for pair_number, pair in enumerate(pairs, 1):
        for item in _parse_pair(pair, pair_number):
            chunk.append(item)
            content = item.words if isinstance(item, TokenVectors) else item
            size += 1 + len(content) * (1 if isinstance(content, str) else _CHARACTERS_PER_WORD)
        if size >= chunk_size:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _build_scorer(
    model: Embedding, chunk: EncodedPairs, method: SimilarityMethod, angle: float | None
) -> Callable[[PaddedTexts, PaddedTexts], Floats]:
    if method == "subspace":
        return partial(subspace_f.compute_subspace_f, *subspace_f.compute_token_features(model, chunk))
    vectors = chunk.vectors.astype(np.float64)
    if method == "jaccard":
        angle = model.angle if angle is None else angle
        return partial(measures.compute_jaccard, normalize_rows(vectors), angle=angle)
    if method == "bertscore":
        return partial(measures.compute_bertscore, normalize_rows(vectors))
    return partial(measures.compute_mean_cosine if method == "mean" else measures.compute_dynamax, vectors)


def _score_chunk(chunk: EncodedPairs, scorer: Callable[[PaddedTexts, PaddedTexts], Floats]) -> Floats:
    scores = np.full(chunk.pair_count, np.nan)
    for indices, a, b in chunk.iter_batches():
        scores[indices] = scorer(a, b)
    return np.where(np.abs(scores) > 1 - TOLERANCE**2, np.sign(scores), scores)


def compute_similarities_by_method(
    model: Embedding,
    pairs: Iterable[Sequence[PairItem]],
    methods: Sequence[SimilarityMethod] = METHODS,
    tokenize: TokenizerName | None = None,
    angle: float | None = None,
) -> dict[SimilarityMethod, Floats]:
    """Return `compute_similarities` for each of `methods`, encoding the texts only once."""
    for method in methods:
        check_choice("method", method, METHODS)
    check_choice("tokenize", tokenize or "words", get_args(TokenizerName))
    if angle is not None:
        check_angle(angle)
    if not isinstance(pairs, Iterable):
        raise QlsError(f"expected a list of pairs, not {type(pairs).__name__}")
    scores: dict[SimilarityMethod, list[Floats]] = {method: [np.zeros(0)] for method in methods}
    unknown_words: dict[str, None] = {}
    long_text_count = 0
    total, done_count = len(pairs) if isinstance(pairs, Sequence) else None, 0
    chunk_size = _CONTEXTUAL_CHUNK_SIZE if isinstance(model, TextEncoder) else _STATIC_CHUNK_SIZE
    for items in _iter_chunks(pairs, chunk_size):
        if done_count:
            report_progress(Progress("comparing pairs", done_count, total))
        chunk = encode_pairs(model, items, tokenize)
        unknown_words |= dict.fromkeys(chunk.unknown)
        long_text_count += int(np.count_nonzero(np.diff(chunk.starts) > model.dim / 4))
        for method, chunk_scores in scores.items():
            chunk_scores.append(_score_chunk(chunk, _build_scorer(model, chunk, method, angle)))
        done_count += chunk.pair_count
    if done_count and done_count > chunk.pair_count:
        report_progress(Progress("comparing pairs", done_count, done_count))
    if unknown_words:
        emit_warning(
            f"skipped {format_count(len(unknown_words), 'unknown word')}: {format_list(list(unknown_words))}"
        )
    if long_text_count and "jaccard" in methods:
        emit_warning(
            f"jaccard scores unrelated texts high once they span a quarter of the {model.dim} dimensions, "
            f"and {format_count(long_text_count, 'text')} may; the default method has no such limit"
        )
    return {method: np.concatenate(chunk_scores) for method, chunk_scores in scores.items()}


def compute_similarities(
    model: Embedding,
    pairs: Iterable[Sequence[PairItem]],
    method: SimilarityMethod = "subspace",
    tokenize: TokenizerName | None = None,
    angle: float | None = None,
) -> Floats:
    """Return a score for each pair of texts or word lists; NaN if either has no known word.

    `angle` is the tolerance of `jaccard`, in degrees; None means the model's default.
    """
    return compute_similarities_by_method(model, pairs, [method], tokenize, angle)[method]
