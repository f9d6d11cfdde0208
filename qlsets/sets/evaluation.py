"""Evaluating a set expression to its `Subspace` or its `Membership`."""

from collections.abc import MutableMapping

from qlsets.core.errors import QlsError, UnknownWordError, emit_warning, format_count, format_list
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.sets import expressions, fuzzy_logic
from qlsets.sets.expressions import FittedLeaf, SetContext, SetTree, WordList, WordSequence
from qlsets.sets.list_scorer import WordListScorer
from qlsets.sets.membership import FuzzyMembership, Membership, SubspaceMembership
from qlsets.sets.subspace import Subspace, get_common_model


def _is_mostly_unknown(tokens: TokenVectors) -> bool:
    return len(tokens.unknown_words) > len(tokens.words)


def lookup_seeds(context: SetContext, words: WordList) -> TokenVectors:
    """Look up a list that defines a set or a vector. Raise if most of its entries are unknown."""
    tokens = context.lookup_list(words)
    if _is_mostly_unknown(tokens) and not any(
        leaf.text is not None for leaf in fuzzy_logic.collect_word_lists(words)
    ):
        total = len(tokens.unknown_words) + len(tokens.words)
        raise UnknownWordError(
            f"the model lacks {len(tokens.unknown_words):,} of this list's {total:,} words, so the rest may "
            f"not represent it: {format_list(tokens.unknown_words)}",
            "use another model, or keep the known words with: Known = find w among List",
            words=tokens.unknown_words,
        )
    return tokens


def compute_list_span(context: SetContext, words: WordList, rank: int | None = None) -> Subspace:
    return Subspace.span(context.lookup_list(words).vectors, rank, model=context.model)


def _compute_checked_span(context: SetContext, words: WordList) -> Subspace:
    """Return the span of `words`; raise if it is the full space, and warn if it is over a quarter of it."""
    lookup_seeds(context, words)
    subspace = compute_list_span(context, words)
    subject = f"a list of {format_count(len(context.lookup_list(words).words), 'word')} spans"
    hint = f"keep its top singular vectors with span(list, rank={max(1, min(10, subspace.ambient_dim // 4))})"
    if subspace.dim == subspace.ambient_dim:
        raise QlsError(
            f"{subject} all {subspace.ambient_dim} dimensions, so every word would belong to it", hint
        )
    if subspace.dim > subspace.ambient_dim / 4:
        dims = f"{subspace.dim} of {subspace.ambient_dim} dimensions"
        emit_warning(f"{subject} {dims}, so unrelated words score high; {hint}")
    return subspace


def evaluate_subspace(context: SetContext, tree: SetTree, quiet: bool = False) -> Subspace:
    """Evaluate `tree` under quantum logic. `quiet` suppresses size errors and warnings, for descriptions."""

    def evaluate_node(node: SetTree, operands: list[Subspace]) -> Subspace:
        if isinstance(node, expressions.WordSequence | expressions.ListUnion):
            if fuzzy_logic.is_learned(node):
                raise QlsError("a learned set has no subspace", "member and words use its degrees")
            return compute_list_span(context, node) if quiet else _compute_checked_span(context, node)
        if isinstance(node, expressions.ExactSet):
            return node.subspace.at(0)
        if isinstance(node, expressions.Pinned):
            return evaluate_subspace(node.context, node.operand, quiet)
        if isinstance(node, expressions.Complement):
            return ~operands[0]
        left, right = operands
        model_context = context.for_model(get_common_model(left, right))
        if isinstance(node, expressions.Union):
            has_complement = left.negated or right.negated
            return (left.at(model_context.angle) | right).at(0) if has_complement else left | right
        right = ~right if isinstance(node, expressions.Difference) else right
        intersection = left.intersect(right, model_context.angle)
        if (
            not (quiet or intersection.dim)
            and left.dim
            and right.dim
            and not (left.negated and right.negated)
        ):
            emit_warning(_explain_empty_intersection(model_context.angle, left, right))
        return intersection

    def get_operands(node: SetTree) -> list[SetTree]:
        is_leaf = isinstance(node, expressions.ListUnion | expressions.Pinned)
        return [] if is_leaf else expressions.get_children(node)

    cache: MutableMapping[SetTree, Subspace] = context.derived["quiet subspaces" if quiet else "subspaces"]
    return expressions.fold_tree(tree, evaluate_node, get_operands, cache)


def _explain_empty_intersection(angle: float, left: Subspace, right: Subspace) -> str:
    min_angle = float(left.angles(right)[0])
    if left.negated or right.negated:
        return (
            f"as a subspace, the difference is empty: the sets are too close. A direction is kept only if "
            f"it is at least {90 - angle:.1f}° from the subtracted set, and the farthest is "
            f"{90 - min_angle:.1f}°"
        )
    return (
        f"as a subspace, the intersection is empty: the sets are {min_angle:.1f}° apart, and the angle is "
        f"{angle:g}°. Without span(), member and words still find what is in both"
    )


def resolve_context[C: SetContext](context: C, tree: SetTree) -> C:
    """Return the context for the model of `tree`, which `@` or `span` may have fixed."""
    model_owners: list[SetContext | Subspace] = []
    stack: list[tuple[SetTree, SetContext]] = [(tree, context)]
    visited = set()
    while stack:
        subtree, outer_context = stack.pop()
        for leaf in expressions.iter_leaves(subtree, (expressions.BinaryOperation, expressions.Complement)):
            if not isinstance(leaf, expressions.Pinned):
                model_owners.append(
                    leaf.subspace if isinstance(leaf, expressions.ExactSet) else outer_context
                )
            elif leaf not in visited:
                # The innermost `@` decides.
                visited.add(leaf)
                stack.append((leaf.operand, leaf.context))
    return context.for_model(get_common_model(*model_owners))


def lookup_known_words(context: SetContext, tree: SetTree) -> dict[WordSequence, TokenVectors]:
    """Look up each word list of `tree`, omitting lists that have no known word."""
    list_tokens: dict[WordSequence, TokenVectors] = {}
    for subtree in expressions.iter_leaves(tree, stop_types=expressions.ListUnion):
        for words in fuzzy_logic.collect_word_lists(subtree):
            if isinstance(words, FittedLeaf):
                list_tokens[words] = context.model.lookup_entries(words.words)
                continue
            try:
                list_tokens[words] = context.lookup_list(words)
            except QlsError:
                # One operand of a union may have no known word, so only the union's lookup may raise.
                assert isinstance(subtree, WordList)
                context.lookup_list(subtree)
    return {
        words: tokens
        for words, tokens in list_tokens.items()
        if tokens.words or isinstance(words, FittedLeaf)
    }


def build_fuzzy_membership(context: SetContext, tree: SetTree) -> FuzzyMembership:
    """Build the membership of a set that has no exact operand."""
    context = resolve_context(context, tree)
    scorers, list_tokens = context.derived["list scorers"], lookup_known_words(context, tree)
    for subtree in expressions.iter_leaves(tree, stop_types=expressions.ListUnion):
        lookups = [list_tokens.get(words) for words in fuzzy_logic.collect_word_lists(subtree)]
        # A union's lookup would repeat the warnings of its operands, so it is made only to raise an error.
        if not isinstance(subtree, FittedLeaf) and all(
            not tokens or _is_mostly_unknown(tokens) for tokens in lookups
        ):
            assert isinstance(subtree, WordList)
            lookup_seeds(context, subtree)
    for words, tokens in list_tokens.items():
        if words not in scorers:
            build_scorer = words.build_word_scorer if isinstance(words, FittedLeaf) else WordListScorer
            scorers[words] = build_scorer(context.model, tokens)
    return FuzzyMembership(context.model, tree, {words: scorers[words] for words in list_tokens})


def get_membership(context: SetContext, tree: SetTree) -> Membership:
    membership: Membership | None = context.memberships.get(tree)
    if membership is None:
        if fuzzy_logic.is_exact(tree):
            model = resolve_context(context, tree).model
            membership = SubspaceMembership(model, evaluate_subspace(context, tree))
        else:
            membership = build_fuzzy_membership(context, tree)
        context.memberships[tree] = membership
    return membership
