"""Adjusts unit vectors by WordNet's relations."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from bundled_model.fusion import normalize_rows
from bundled_model.wordnet import WordNet

FUNCTION_WORD_COUNT = 150  # WordNet misreads the commonest words: "in" is an inch, and "he" is helium
# Relative to a singular common noun. A stronger pull distorts the offsets that analogies depend on.
PLURAL_WEIGHT, NAME_WEIGHT, NON_NOUN_WEIGHT = 0.3, 0.5, 0.25
NARROW_SIZE, BROAD_SIZE = 30, 3000  # an ancestor of so few words has full weight, and one of so many has none
# The noun files act, attribute, event, feeling and state. Other noun antonyms, such as king and queen, are
# members of one category.
POLAR_NOUN_FILES = {4, 7, 11, 12, 26}


def build_matrix(rows: Iterable[dict[str, float]], columns: dict[str, int]) -> sparse.csr_array:
    """Return a sparse matrix from each row's weights by column name."""
    offsets, indices, values = [0], [], []
    for weights in rows:
        indices += map(columns.__getitem__, weights)
        values += weights.values()
        offsets.append(len(values))
    return sparse.csr_array((values, indices, offsets), (len(offsets) - 1, len(columns)), np.float32)


def get_ancestor_weights(wordnet: WordNet, word: str) -> dict[str, float]:
    weights: dict[str, float] = {}
    for sense in wordnet.get_senses(word):
        if not sense.synset.startswith("n"):
            weight = NON_NOUN_WEIGHT
        elif sense.is_inflected:
            weight = PLURAL_WEIGHT
        else:
            weight = NAME_WEIGHT if wordnet.synsets[sense.synset].is_instance else 1
        weight /= sense.rank**0.5
        pending = [sense.synset, *wordnet.synsets[sense.synset].similar]
        while pending:
            if weights.get(key := pending.pop(), 0) < weight:
                weights[key] = weight
                pending += wordnet.synsets[key].parents
    return weights


def get_antonym_weights(wordnet: WordNet, word: str) -> dict[str, float]:
    """Weight antonyms by their senses' shares. A satellite adjective takes those of its head adjective."""
    weights: dict[str, float] = {}
    for key, sense_probability in wordnet.get_sense_shares(word).items():
        synset = wordnet.synsets[key]
        if key[0] == "n" and synset.lexicographer_file not in POLAR_NOUN_FILES:
            continue
        for head in [synset] if synset.antonyms else map(wordnet.synsets.__getitem__, synset.similar):
            for target, index in head.antonyms:
                antonym = wordnet.synsets[target].lemmas[index]
                weights[antonym] = weights.get(antonym, 0) + sense_probability
    return weights


def build_relations(wordnet: WordNet, words: list[str]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the weights of each word's ancestor synsets, and those of its antonyms among `words`."""
    indices = {word: index for index, word in enumerate(words)}
    ancestors = (
        get_ancestor_weights(wordnet, word) if index >= FUNCTION_WORD_COUNT else {}
        for index, word in enumerate(words)
    )
    antonyms = (
        {other: weight for other, weight in get_antonym_weights(wordnet, word).items() if other in indices}
        for word in words
    )
    synset_indices = {key: index for index, key in enumerate(wordnet.synsets)}
    return build_matrix(ancestors, synset_indices), build_matrix(antonyms, indices)


def pull_to_ancestors(vectors: np.ndarray, membership: sparse.csr_array, strength: float) -> np.ndarray:
    """Move each vector towards its ancestors, each of which is the mean of its words."""
    sizes = np.bincount(membership.indices, minlength=membership.shape[1])
    specificity = np.log(BROAD_SIZE / np.clip(sizes, NARROW_SIZE, BROAD_SIZE), dtype=np.float32) * (sizes > 1)
    targets = normalize_rows(membership @ (normalize_rows(membership.T @ vectors) * specificity[:, None]))
    return normalize_rows(vectors + strength * membership.max(axis=1).toarray().reshape(-1, 1) * targets)


def push_from_words(vectors: np.ndarray, weights: sparse.csr_array, strength: float) -> np.ndarray:
    """Remove up to `strength` times each vector's component along its row of `weights @ vectors`."""
    directions = normalize_rows(weights @ vectors)
    components = np.maximum(np.einsum("ij,ij->i", vectors, directions), 0)
    shares = np.minimum(weights.sum(axis=1), 1) ** 0.5
    return normalize_rows(vectors - (strength * shares * components)[:, None] * directions)
