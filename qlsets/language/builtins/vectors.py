"""Vectors: arithmetic, cosines and neighbours."""

from typing import Any

import numpy as np

from qlsets.core.arrays import Floats, Ints, compute_norms, normalize_rows
from qlsets.core.errors import QlsError
from qlsets.embeddings import search
from qlsets.embeddings.embedding import Embedding
from qlsets.language.builtins.registry import builtin, operator
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import CellList, Vector, WordVectors
from qlsets.sets.bases import TOLERANCE
from qlsets.sets.evaluation import evaluate_subspace, lookup_seeds
from qlsets.sets.expressions import SetTree, WordList
from qlsets.sets.subspace import Subspace, get_common_model
from qlsets.tables.table import Table
lazy from qlsets.embeddings.search.batch import find_nearest_batch

MAX_PAIRS = 10_000_000


def normalize_vector(v: Vector) -> Floats:
    """Return the unit vector. A zero vector is an error, or NaN in a batch."""
    norms = compute_norms(v.array)[..., None]
    if v.array.ndim == 1 and norms[0] == 0:
        raise QlsError(
            "this vector is zero, so it has no direction", "its parts cancel, as in red - span(Color)"
        )
    result: Floats = v.array / np.where(norms > 0, norms, np.nan)
    return result


def _check_compatible(u: Vector, v: Vector) -> Any:
    model = get_common_model(u, v)
    if model is None or u.model is not v.model:
        dims = u.array.shape[-1], v.array.shape[-1]
        if dims[0] != dims[1]:
            raise QlsError(f"the vectors must have equal sizes, but have {dims[0]} and {dims[1]} dimensions")
    return model


def _snap_to_zero(array: Floats, source: Vector) -> Floats:
    """Zero a result that is only rounding error relative to `source`, so that it has no direction."""
    return np.where((compute_norms(array) <= TOLERANCE * compute_norms(source.array))[..., None], 0.0, array)


@operator("+", batched=True)
def add_vectors(_: Context, u: Vector, v: Vector) -> Vector:
    model = _check_compatible(u, v)
    return Vector(_snap_to_zero(u.array + v.array, u), model, u.words | v.words)


@operator("-", batched=True)
def negate_vector(_: Context, v: Vector) -> Vector:
    return Vector(-v.array, v.model, v.words)


@operator("-", batched=True)
def subtract_vectors(context: Context, u: Vector, v: Vector) -> Vector:
    return add_vectors(context, u, negate_vector(context, v))


@operator("*", batched=True)
def multiply_by_vector(context: Context, x: float, v: Vector) -> Vector:
    return scale_vector(context, v, x)


@operator("*", batched=True)
def scale_vector(_: Context, v: Vector, x: float) -> Vector:
    with np.errstate(over="ignore", invalid="ignore"):
        array = v.array * np.asarray(x, float)[..., None]
    if np.any(np.abs(array) > 1e100):
        raise QlsError("the result is too large")
    return Vector(array, v.model, v.words)


@operator("/", batched=True)
def divide_vector(context: Context, v: Vector, x: float) -> Vector:
    if np.ndim(x) == 0 and x == 0:
        raise QlsError("division by zero")
    with np.errstate(over="ignore"):
        factor: Any = 1 / np.where(x == 0, np.nan, x)
    return scale_vector(context, v, factor)


def _project_vector(context: Context, v: Vector, tree: SetTree, *, is_complement: bool) -> Vector:
    """Project onto `tree` or its complement. A word list is spanned without the word that is projected."""
    subspace = evaluate_subspace(context, tree)
    model, array = get_common_model(v, subspace), np.nan_to_num(v.array)
    projection = (~subspace if is_complement else subspace).project(array)
    if isinstance(tree, WordList) and v.model is not None:
        seeds = context.lookup_list(tree)
        for row in set(seeds.rows.tolist()).intersection(np.ravel(v.row).tolist()) - {-1}:
            rest, is_seed = Subspace.span(seeds.vectors[seeds.rows != row]), np.equal(v.row, row)
            projection[is_seed] = (~rest if is_complement else rest).project(array[is_seed])
    return Vector(_snap_to_zero(np.where(np.isnan(v.array), np.nan, projection), v), model, v.words)


@builtin("nearest(project(orange, Fruit))", batched=True)
def project(context: Context, v: Vector, A: SetTree) -> Vector:
    """The part of a vector inside a set."""
    return _project_vector(context, v, A, is_complement=False)


@operator("-", batched=True)
def remove_projection(context: Context, v: Vector, A: SetTree) -> Vector:
    return _project_vector(context, v, A, is_complement=True)


def _compute_cosine_bounds(context: Context, v: Vector) -> Floats:
    return search.compute_cosine_bounds(context.model, normalize_vector(v))


@builtin("cos(cat, dog)", batched=True, bounds=_compute_cosine_bounds)
def cos(_: Context, u: Vector, v: Vector) -> float:
    """The cosine between two words or vectors."""
    _check_compatible(u, v)
    if isinstance(v, WordVectors):
        u, v = v, u
    if isinstance(u, WordVectors) and not isinstance(v, WordVectors) and v.array.ndim == 1:
        products = search.compute_products(u.batch.embedding, normalize_vector(v)[None], u.batch.rows)
        cosines: Any = products[:, 0].astype(float)
    else:
        cosines = np.vecdot(normalize_vector(u), normalize_vector(v))
    clipped: Any = np.where(np.abs(cosines) > 1 - 1e-15, np.sign(cosines), cosines)
    return clipped if clipped.ndim else float(clipped)


@builtin("cos(<nurse, sailor, teacher>, mean(Female) - mean(Male))", name="cos")
def compute_list_cosines(context: Context, u: WordList, v: Vector) -> Table:
    """The cosine of each word of a list with a word or vector."""
    context = context.for_model(v.model)
    words, vectors = context.lookup_cells(u)
    cosines = cos(context, Vector(vectors.astype(np.float64), context.model), v)
    return Table.from_columns(word=words, cos=np.asarray(cosines))


@builtin("cos(money, <bank, river>)", name="cos")
def compute_swapped_cosines(context: Context, u: Vector, v: WordList) -> Table:
    """The same, with the list second."""
    return compute_list_cosines(context, v, u)


@builtin("cos(<cat, car>, <dog, bus>)", name="cos")
def compute_pair_cosines(context: Context, u: WordList, v: WordList) -> Table:
    """The cosine of every pair from two word lists. Two columns, or lists from Python, pair row by row."""
    u_words, u_vectors = context.lookup_cells(u)
    v_words, v_vectors = context.lookup_cells(v)
    if not (isinstance(u, CellList) and isinstance(v, CellList)):
        if len(u_words) * len(v_words) > MAX_PAIRS:
            raise QlsError(f"cos gives at most {MAX_PAIRS:,} pairs, not {len(u_words):,} × {len(v_words):,}")
        matrix = normalize_rows(u_vectors.astype(np.float64)) @ normalize_rows(v_vectors.astype(np.float64)).T
        cosines = np.clip(matrix, -1, 1).ravel()
        repeated_words = [word for word in u_words for _ in v_words]
        return Table.from_columns(word1=repeated_words, word2=[*v_words] * len(u_words), cos=cosines)
    if len(u_words) != len(v_words):
        message = f"cos pairs these row by row, but they have {len(u_words):,} and {len(v_words):,} rows"
        raise QlsError(message, "for every pair, make one a word list: cos(u | <>, v)")
    vectors = (Vector(array.astype(np.float64), context.model) for array in (u_vectors, v_vectors))
    return Table.from_columns(word1=u_words, word2=v_words, cos=np.asarray(cos(context, *vectors)))


def _select_search_space(context: Context, among: WordList | None) -> tuple[Embedding, Ints | None]:
    """Return a model and the rows to search. Composed vectors have no rows, so they get a temporary model."""
    if among is None:
        return context.model, None
    candidates = context.lookup_candidates(among)
    if (candidates.rows >= 0).all():
        return context.model, candidates.rows
    return Embedding(candidates.words, candidates.vectors), np.arange(len(candidates.words))


@builtin("nearest(king - man + woman, 3)")
def nearest(context: Context, v: Vector, n: int = 10, among: WordList | None = None) -> Table:
    """The words with the highest cosine to a vector, excluding the words in its expression."""
    context = context.for_model(v.model)
    model, candidate_rows = _select_search_space(context, among)
    excluded_rows = model.words.find_all(v.words)
    rows, cosines = search.find_nearest(
        model, normalize_vector(v), n, excluded_rows[excluded_rows >= 0], candidate_rows
    )
    return Table.from_columns(word=[model.words[row] for row in rows.tolist()], cos=cosines)


@builtin("nearest(<cat, river>, 3)", name="nearest")
def find_list_neighbors(context: Context, v: WordList, n: int = 10, among: WordList | None = None) -> Table:
    """The nearest words to each word of a list. An unknown word from a column gets an empty row."""
    model, candidate_rows = _select_search_space(context, among)
    words, vectors = context.lookup_cells(v)
    is_known = ~np.isnan(vectors[:, 0])
    known_indices, unknown_indices = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    query_rows = model.words.find_all([words[index] or "" for index in known_indices.tolist()])
    query_indices, rows, cosines = find_nearest_batch(
        model, vectors[known_indices], n, query_rows, candidate_rows
    )
    queries = np.concatenate([known_indices[query_indices], unknown_indices])
    table = Table.from_columns(
        query=[words[index] for index in queries.tolist()],
        word=[*(model.words[row] for row in rows.tolist()), *[None] * len(unknown_indices)],
        cos=np.concatenate([cosines, np.full(len(unknown_indices), np.nan)]),
    )
    return table.take_rows(np.argsort(queries, kind="stable")) if len(unknown_indices) else table


@builtin("nearest(mean(Fruit))", name="mean")
def compute_list_mean(context: Context, x: WordList) -> Vector:
    """The mean of a word list's unit vectors."""
    tokens = lookup_seeds(context, x)
    if not tokens.words:
        raise QlsError("an empty list has no mean")
    vectors = normalize_rows(tokens.vectors.astype(np.float64))
    mean = _snap_to_zero(vectors.mean(axis=0), Vector(vectors[0], None))
    return Vector(mean, context.model, frozenset(tokens.words))
