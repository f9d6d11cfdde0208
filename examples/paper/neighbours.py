"""The sampled-neighbours table: span half of a set, and find the words nearest to random vectors inside it.

Single draws are noisy, so each row lists the words found most often in 1,000. A star marks a word of the
held-out half. wordnet_sets.py says where to get the data.
"""

from collections import Counter

from wordnet_sets import find_overlapping_pairs, load_inputs

import qlsets

model, _, sets = load_inputs(__doc__)
session = qlsets.Session(model=model)
seed_lists = {name: words[::2] for name, words in sets.items()}

for names in [(name,) for name in sets] + find_overlapping_pairs(sets):
    query = " & ".join(names)
    members = set.intersection(*(set(sets[name]) for name in names))
    try:
        neighbour_counts = Counter(session.eval(f"sample(span({query}), 1000)", **seed_lists)["word"])
    except qlsets.QlsError as error:
        print(f"{query:<20}({error.message})")
    else:
        print(
            f"{query:<20}"
            + ", ".join(word + "*" * (word in members) for word, _ in neighbour_counts.most_common(6))
        )
