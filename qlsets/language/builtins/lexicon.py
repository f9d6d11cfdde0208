"""Expanding and auditing word lists, and testing for bias."""

from functools import reduce

from qlsets.core.errors import QlsError
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.context import Context
from qlsets.lexicons.audit import audit_list
from qlsets.lexicons.expand import expand_set, rank_candidates
from qlsets.lexicons.weat import check_weat_lists, compute_weat
from qlsets.sets import fuzzy_logic
from qlsets.sets.evaluation import build_fuzzy_membership, lookup_seeds, resolve_context
from qlsets.sets.expressions import ListUnion, SetTree, WordList
from qlsets.tables.table import Table


@builtin("expand(Color, 6, rejected=<colour, bright>)")
def expand(
    context: Context, A: SetTree, n: int = 10, among: WordList | None = None, rejected: WordList | None = None
) -> Table:
    """The new words with the highest degrees in a set. It learns what to avoid from `rejected` words."""
    if fuzzy_logic.is_exact(A):
        hint = "give it the word list itself, which may be of any length; words() ranks by a subspace"
        raise QlsError("expand works from words, and this set is only a subspace", hint)
    if fuzzy_logic.is_unbounded(A):
        hint = "say what to look for as well, as in expand(Seeds - Unwanted)"
        raise QlsError("expand cannot grow a complement, which has no words of its own", hint)
    context, membership = resolve_context(context, A), build_fuzzy_membership(context, A)
    seed_lists: list[WordList] = [
        words for words in fuzzy_logic.collect_positive_lists(A) if words in membership.list_scorers
    ]
    if not seed_lists:
        raise QlsError("the word list is empty")
    feedback = None
    if rejected is not None and (rejected_tokens := context.lookup_list(rejected)).words:
        seed_list = A if isinstance(A, WordList) else reduce(ListUnion, seed_lists)
        feedback = context.lookup_list(seed_list), rejected_tokens
    if among is not None and feedback is None:
        return rank_candidates(membership, n, context.lookup_candidates(among))
    return expand_set(membership, n, context.find_candidate_rows(among), feedback)


@builtin("audit(Color | <table>)")
def audit(context: Context, list_: WordList) -> Table:
    """Each word's degree in the rest of its list, the worst first."""
    return audit_list(context.model, context.lookup_list(list_))


@builtin("weat(<science, physics, algebra>, <poetry, dance, art>, Male, Female)")
def weat(context: Context, X: WordList, Y: WordList, A: WordList, B: WordList, seed: int = 1) -> Table:
    """The word-embedding association test: how much more X than Y leans to A and away from B."""
    lists = {name: lookup_seeds(context, words) for name, words in zip("XYAB", (X, Y, A, B), strict=True)}
    check_weat_lists(lists)
    x, y, a, b = (tokens.select_distinct().vectors for tokens in lists.values())
    effect, p_value = compute_weat(x, y, a, b, seed)
    return Table.from_columns(effect=[effect], p=[p_value])
