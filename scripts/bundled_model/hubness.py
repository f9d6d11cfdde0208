"""Keeps derived vectors from outranking ordinary words as neighbours.

A vector that is predicted from others, or is their mean, has no component of its own. So it is closer to
a common word than that word's synonyms are: `king_john` would outrank `monarch` as a neighbour of `king`.
"""

import numpy as np

from bundled_model.fusion import normalize_rows
from bundled_model.retrofitting import build_matrix, push_from_words
from bundled_model.vocabulary import is_emoji
from bundled_model.wordnet import WordNet

RARE_NAME_RANK = 15_000


def push_from_constituents(vectors: np.ndarray, words: list[str], strength: float) -> np.ndarray:
    """Move each phrase away from the mean of its own words."""
    indices = {word: index for index, word in enumerate(words)}
    rows = ({part: 1 for part in word.split("_") if part != word and part in indices} for word in words)
    return push_from_words(vectors, build_matrix(rows, indices), strength)


def offset_emoji(vectors: np.ndarray, words: list[str], length: float) -> np.ndarray:
    """Add one fixed vector to all emoji, which then resemble each other as they would in a trained model."""
    direction = normalize_rows(np.random.default_rng(1).standard_normal(vectors.shape[1], np.float32))
    return normalize_rows(vectors + length * np.outer([is_emoji(word) for word in words], direction))


def push_from_classes(vectors: np.ndarray, words: list[str], wordnet: WordNet, strength: float) -> np.ndarray:
    """Move each rare name away from the word for its class, as `ethelred` from `king`."""
    indices = {word: index for index, word in enumerate(words)}

    def get_classes(word: str) -> dict[str, float]:
        synsets = [wordnet.synsets[key] for key in wordnet.index.get((word, "n"), ())]
        if indices[word] < RARE_NAME_RANK or not all(synset.is_instance for synset in synsets):
            return {}
        classes = (wordnet.synsets[parent].lemmas[0] for synset in synsets for parent in synset.parents)
        return {part: 1 for lemma in classes if (part := lemma.split("_of_")[0]) in indices}

    return push_from_words(vectors, build_matrix(map(get_classes, words), indices), strength)
