"""Sets: their operators, membership, size and angles, and the words that belong to them."""

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np

from qlsets.core.arrays import Floats, check_vectors, normalize_rows
from qlsets.core.errors import QlsError, emit_warning, format_list
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.language.builtins.registry import builtin, operator
from qlsets.language.builtins.vectors import normalize_vector
from qlsets.language.runtime.arithmetic import COMPARISONS
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import Vector, WordVectors
from qlsets.sets import expressions, subspace_search
from qlsets.sets.evaluation import compute_list_span, evaluate_subspace, get_membership, lookup_seeds
from qlsets.sets.expressions import SetTree, WordList, collect_seed_words
from qlsets.sets.fuzzy_logic import is_exact, is_unbounded
from qlsets.sets.membership import FuzzyMembership, Membership, SubspaceMembership
from qlsets.sets.subspace import Subspace, check_angle, get_common_model
from qlsets.tables.table import Table

MAX_SAMPLES = 10_000


@operator("|")
def join_lists(_: Context, A: WordList, B: WordList) -> expressions.ListUnion:
    return expressions.ListUnion(A, B)


@operator("|")
def build_union(_: Context, A: SetTree, B: SetTree) -> SetTree:
    return expressions.Union(A, B)


@operator("&")
def build_intersection(_: Context, A: SetTree, B: SetTree) -> SetTree:
    return expressions.Intersection(A, B)


@operator("-")
def build_difference(_: Context, A: SetTree, B: SetTree) -> SetTree:
    return expressions.Difference(A, B)


@operator("~")
def build_complement(_: Context, A: SetTree) -> SetTree:
    return expressions.Complement(A)


def _register_comparison(symbol: str) -> None:
    @operator(symbol)
    def compare_subspaces(context: Context, A: SetTree, B: SetTree) -> bool:
        left, right = evaluate_subspace(context, A), evaluate_subspace(context, B)
        get_common_model(left, right)
        is_true = bool(COMPARISONS[symbol](left, right))
        if not is_true and symbol not in ("==", "!=") and not (is_exact(A) and is_exact(B)):
            emit_warning(
                f"{symbol} compares subspaces, not degrees, so it can be false where every word is a member; "
                f"for degrees use member, and to compare subspaces write span(A) {symbol} span(B)"
            )
        return is_true


for _symbol in COMPARISONS:
    _register_comparison(_symbol)


def _compute_degree_bounds(_: Context, A: Membership) -> Floats:
    return A.compute_degree_bounds()


@operator("in", batched=True, bounds=_compute_degree_bounds)
@builtin("member(orange, Color & Fruit)", batched=True, bounds=_compute_degree_bounds)
def member(_: Context, v: Vector, A: Membership) -> float:
    """How far a word or vector belongs to a set, from 0 to 1. Above 0.5, it belongs."""
    if v.model is A.model and type(v.row) is int and v.row >= 0 and A.dim == len(v.array):
        return A.compute_word_degree(v.array, v.row)
    get_common_model(v, A.subspace if isinstance(A, SubspaceMembership) else A)
    degrees: Any
    if isinstance(v, WordVectors):
        degrees = A.compute_row_degrees(v.batch.rows)
    elif (array := normalize_vector(v)).ndim == 1:
        degrees = A.compute_word_degree(check_vectors(v.array, A.dim), -1)
    else:
        degrees = A.compute_vector_degrees(array, np.broadcast_to(v.row, len(array)))
    return degrees  # type: ignore[no-any-return]


@operator("in")
@builtin("member(<orange, lime, table>, Color)", name="member")
def compute_list_degrees(context: Context, v: WordList, A: Membership) -> Table:
    """The membership of each word of a list."""
    context = context.for_model(A.model)
    words, vectors = context.lookup_cells(v)
    tokens = context.lookup_list(v)
    rows_by_word = dict(zip(tokens.words, tokens.rows.tolist(), strict=True))
    rows = np.array([rows_by_word.get(word or "", -1) for word in words], np.int64)
    degrees = A.compute_vector_degrees(vectors, rows)
    return Table.from_columns(word=words, member=degrees, percentile=A.compute_percentiles(degrees))


@builtin("dim(Color | Fruit)")
def dim(_: Context, A: Subspace) -> int:
    """The dimension of a set, which stands for its size."""
    return A.dim


@builtin("jaccard(<a, boy, walk>, <the, child, run>)")
def jaccard(context: Context, A: Subspace, B: Subspace) -> float:
    """`dim(A & B) / dim(A | B)`, and 1 for two empty sets."""
    return A.at(context.for_model(get_common_model(A, B)).angle).jaccard(B)


@builtin("angles(Color, Fruit)")
def angles(context: Context, A: Subspace, B: Subspace) -> Table:
    """Each principal angle between two sets, whether `&` keeps it, and the words nearest its direction."""
    context = context.for_model(get_common_model(A, B))
    model, pairs = context.model, A.compute_principal_angles(B)
    neighbors = [
        ", ".join(model.words[row] for row in rows.tolist())
        for rows, _ in subspace_search.find_nearest_to_lines(model, pairs.directions, 3)
    ]
    shared_count = pairs.count_within(context.angle)
    is_shared = [index < shared_count for index in range(len(neighbors))]
    return Table.from_columns(angle=pairs.degrees, shared=is_shared, near=neighbors)


@builtin("dim(span(Color | Fruit, rank=4))")
def span(context: Context, A: SetTree, rank: int | None = None) -> expressions.ExactSet:
    """The paper's subspace for a set, where `member` is a cosine; `rank` keeps the strongest directions."""
    if rank is None:
        subspace = evaluate_subspace(context, A)
    elif isinstance(A, WordList):
        lookup_seeds(context, A)
        subspace = compute_list_span(context, A, rank)
    else:
        hint = "give each list its own span"
        raise QlsError("rank is for a word list, and this set has other operators", hint)
    return expressions.ExactSet(subspace, tuple(collect_seed_words(A)), A, rank, context.options.angle)


@builtin("nearest(nurse - span(she - he), 3)", name="span")
def span_vectors(_: Context, *v: Vector) -> expressions.ExactSet:
    """The exact set that one or more vectors span."""
    model = get_common_model(*v)
    arrays = [check_vectors(normalize_vector(vector), len(v[0].array)) for vector in v]
    return expressions.ExactSet(
        Subspace.span(arrays, model=model), tuple(sorted(frozenset().union(*(vector.words for vector in v))))
    )


@builtin("dim(at_angle(Color & Fruit, 85))")
def at_angle(context: Context, A: SetTree, angle: float) -> expressions.Pinned:
    """The same set, whose subspace is made at this angle whatever `option angle` says."""
    return expressions.Pinned(A, context.with_angle(check_angle(angle)), by_name=False)


def _warn_of_shared_seeds(membership: FuzzyMembership, candidates: TokenVectors | None) -> None:
    """Report the members that `words` omits because several lists of an intersection have them as seeds."""
    leaves = expressions.iter_leaves(membership.tree, stop_types=expressions.Intersection)
    if not any(isinstance(leaf, expressions.Intersection) for leaf in leaves) or not membership.list_scorers:
        return
    seeds = TokenVectors.concatenate(
        [scorer.seeds.select_distinct() for scorer in membership.list_scorers.values()]
    )
    keys = seeds.entry_keys
    list_counts, allowed_keys = Counter(keys), set(candidates.entry_keys if candidates else keys)
    shared_indices = [index for index, key in enumerate(keys) if list_counts[key] > 1 and key in allowed_keys]
    if shared_indices:
        shared = seeds.take(shared_indices).select_distinct()
        is_member = membership.compute_vector_degrees(shared.vectors, shared.rows) >= membership.threshold
        if omitted_words := list(compress(shared.words, is_member)):
            emit_warning(
                f"left out {format_list(omitted_words)}, which both lists hold; own=true includes the seeds"
            )


@builtin("words(Color & Fruit, 5)")
def words(
    context: Context,
    A: SetTree,
    n: int = 10,
    among: WordList | None = None,
    own: bool = False,
    forms: bool = True,
) -> Table:
    """The best words that belong to a set, of the vocabulary or of `among`; A's own only with `own=true`.
    `forms=false` keeps one form of each word.
    """
    if among is None and not is_exact(A) and is_unbounded(A):
        hint = "say what to look for as well, as in words(Animal - Pet), or give candidates with among="
        raise QlsError("nearly every word belongs to a complement, so it has no best words", hint)
    membership = get_membership(context, A)
    candidates = None if among is None else context.for_model(membership.model).lookup_candidates(among)
    if not own and isinstance(membership, FuzzyMembership):
        _warn_of_shared_seeds(membership, candidates)
    members, degrees, percentiles, near_misses = membership.find_top_words(
        n, [] if own else collect_seed_words(A), candidates, with_forms=forms, with_percentiles=True
    )
    assert percentiles is not None
    if not members and any(degree for _, degree in near_misses):
        closest = ", ".join(f"{word} ({degree:.2f})" for word, degree in near_misses[:3])
        noun, threshold = "word" if own else "new word", membership.threshold
        emit_warning(f"no {noun} has a degree of {threshold} in this set; the closest are {closest}")
    return Table.from_columns(word=members, member=degrees, percentile=percentiles)


@builtin("sample(Animal, 5)")
def sample(context: Context, A: SetTree, n: int = 10, seed: int = 1) -> Table:
    """The word nearest to each of n random directions in a set, excluding the set's own words."""
    subspace = evaluate_subspace(context, A)
    if subspace.dim == 0:
        raise QlsError("the set is empty, so it has no direction to sample")
    if n > MAX_SAMPLES:
        raise QlsError(f"sample draws at most {MAX_SAMPLES:,} directions, not {n:,}")
    context = context.for_model(subspace.model)
    model, excluded_rows = context.model, context.find_rows(collect_seed_words(A))
    samples = np.random.default_rng(seed).standard_normal((n, subspace.ambient_dim))
    directions = normalize_rows(subspace.project(samples))
    rankings = subspace_search.find_nearest_to_lines(model, directions, 1, excluded_rows)
    matches = [(model.words[int(rows[0])], float(cosines[0])) for rows, cosines in rankings if len(rows)]
    return Table.from_rows(("word", "cos"), matches)
