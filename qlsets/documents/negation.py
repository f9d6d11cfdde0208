"""The scope of English negation: the tokens that follow a negator within its clause."""

from collections.abc import Sequence

import numpy as np

from qlsets.core.arrays import Bools, Ints

_MAX_SCOPE_LENGTH = 3
_ORDINARY, _NEGATOR, _TERMINATOR = range(3)
_NEGATORS = """
    not never no n't cannot without neither nor nobody none nothing hardly barely scarcely
    aint arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt shouldnt wasnt werent wont wouldnt
"""
# These end a scope. `only` and `just` are here because "not only good" affirms "good".
_TERMINATORS = "but however although though yet because except only just"
_ROLES = dict.fromkeys(_NEGATORS.split(), _NEGATOR) | dict.fromkeys(_TERMINATORS.split(), _TERMINATOR)


def classify_tokens(spellings: Sequence[str]) -> Ints:
    """Return the role of each of `spellings`, for `find_negated_tokens`."""
    words = map(str.lower, spellings)
    return np.array(
        [_NEGATOR if word.endswith(("n't", "n’t")) else _ROLES.get(word, _ORDINARY) for word in words],
        np.int8,
    )


def find_negated_tokens(roles: Ints, boundaries: Bools) -> Bools:
    """Return a mask of the tokens in a negator's scope, which ends at `boundaries` or at another role."""
    is_negated, offsets = np.zeros(len(roles), bool), np.flatnonzero(roles == _NEGATOR)
    for _ in range(_MAX_SCOPE_LENGTH):
        offsets = offsets[offsets + 1 < len(roles)] + 1
        offsets = offsets[~boundaries[offsets] & (roles[offsets] == _ORDINARY)]
        is_negated[offsets] = True
    return is_negated
