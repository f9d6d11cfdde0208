"""The membership table: do held-out members of a set have a higher membership than other words?

wordnet_sets.py says where to get the data.
"""

import operator
from functools import cache, partial
from itertools import combinations

import numpy as np
from wordnet_sets import find_overlapping_pairs, load_inputs

from qlsets import Subspace

model, frequent_words, sets = load_inputs(__doc__)
known_frequent_words = [word for word in frequent_words if word in model.words][:3000]
sampled_words = np.random.default_rng(1).permutation(known_frequent_words)[:1000].tolist()


@cache
def build_span(words):
    return Subspace.span([model[word] for word in words])


def run_trial(names, members, combine):
    """Return the mean membership of `members`, each held out of every operand, and that of other words."""

    def build_subspace(held_out_word=None):
        return combine(
            *(build_span(tuple(word for word in sets[name] if word != held_out_word)) for name in names)
        )

    negative_vectors = [model[word] for word in sampled_words if word not in members]
    return np.mean([build_subspace(word).member(model[word]) for word in members]), build_subspace().members(
        negative_vectors
    ).mean()


def print_row(label, trials):
    if trials:
        positive, negative = np.mean(trials, axis=0)
        print(f"{label:<24}{len(trials):>5}{positive:>10.2f}{negative:>10.2f}{positive - negative:>7.2f}")


print(f"{len(sets)} sets of {np.mean([len(words) for words in sets.values()]):.0f} words on average")
print(f"{'':<24}{'sets':>5}{'positive':>10}{'negative':>10}{'delta':>7}")
# These three are exact, so they do not depend on the angle.
print_row("set", [run_trial([name], set(sets[name]), lambda a: a) for name in sets])
print_row("complement", [run_trial([name], set(sets[name]), operator.invert)[::-1] for name in sets])
print_row("union", [run_trial([a, b], {*sets[a], *sets[b]}, operator.or_) for a, b in combinations(sets, 2)])
for angle in (0, model.angle):
    intersect = partial(Subspace.intersect, angle=angle)
    trials = [
        run_trial([a, b], set(sets[a]) & set(sets[b]), intersect) for a, b in find_overlapping_pairs(sets)
    ]
    print_row(f"intersection at {angle:g}", trials)
