"""Recognizing the forms of one word, from English inflection rules and the model's vectors."""

import re
from collections import defaultdict
from collections.abc import Sequence

from qlsets.core.arrays import Floats
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.vocabulary import split_phrase
from qlsets.sets.reference_distribution import ReferenceDistribution
from qlsets.text.normalization import fold_case

# Each rule replaces a suffix to give a possible lemma. The rules overgenerate, so the vectors must agree.
_SUFFIX_RULES = [
    (re.compile(f"{suffix}$"), replacement)
    for suffix, replacement in [
        (r"(?<=..[^s])s|(?<=..)['’]s|(?<=child)ren|(?<=ox)en", ""),
        (r"(?<=.[sxzho])es|(?<=...)(?:ed|ing)", ""),
        (r"(?<=..)(?:ed|ing)", "e"),
        (r"(.)\1(?:ed|ing|er|est)", r"\1"),
        (r"(?<=..)i(?:es|ed|er|est)", "y"),
        ("ves", "f"),
        ("ves", "fe"),
        ("men", "man"),
        ("(?<=[ml])ice", "ouse"),
        ("ee(se|th|t)", r"oo\1"),
        ("(?<=...)i", "us"),
        ("ae", "a"),
    ]
]
# The minimum whitened cosine between two forms of one word.
_MIN_COSINE = 0.4


def _generate_lemmas(word: str) -> set[str]:
    form = "".join(split_phrase(fold_case(word)))
    return {form, *(pattern.sub(replacement, form, count=1) for pattern, replacement in _SUFFIX_RULES)}


def select_distinct_forms(model: Embedding, words: Sequence[str], seed_words: Sequence[str]) -> list[int]:
    """Return the indices of the known `words` that are forms of no earlier word and of no seed word."""
    tokens = model.lookup_entries([*seed_words, *words])
    seed_count = len(tokens.words) - len(words)
    vectors = model.get_derived(ReferenceDistribution).whiten_vectors(tokens.vectors)
    vectors_by_lemma: dict[str, list[Floats]] = defaultdict(list)
    indices = []
    for index, (word, vector) in enumerate(zip(tokens.words, vectors, strict=True), start=-seed_count):
        lemmas = _generate_lemmas(word)
        earlier_vectors = (other for lemma in lemmas for other in vectors_by_lemma[lemma])
        if index >= 0 and all(vector @ other < _MIN_COSINE for other in earlier_vectors):
            indices.append(index)
        for lemma in lemmas:
            vectors_by_lemma[lemma].append(vector)
    return indices
