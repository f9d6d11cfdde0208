"""Computes each source's vectors for the model's entries and for free-text definitions."""

from pathlib import Path

import numpy as np

import qlsets
from bundled_model import encoders
from bundled_model.fusion import View, make_view, normalize_rows
from bundled_model.retrofitting import build_matrix
from bundled_model.wordnet import WordNet

VIEW_DIM, VIEW_WHITENING = 300, 0.25
PPMI_WEIGHT = 0.7
HALF_CONFIDENCE_COUNT = 15  # corpus occurrences at which a trained vector counts as much as its prediction


def lookup_vectors(model: qlsets.Embedding, entries: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the vector and the corpus count of each entry, both zero if `model` lacks it."""
    indices = {word: index for index, word in enumerate(model.words)}
    rows = np.array([indices.get(entry, -1) for entry in entries])
    return np.nan_to_num(model.vectors(rows)), np.where(rows >= 0, model.counts[rows], 0)


def build_corpus_view(skipgram: qlsets.Embedding, ppmi: qlsets.Embedding, entries: list[str]) -> View:
    vectors, counts = lookup_vectors(skipgram, entries)
    halves = [normalize_rows(vectors), PPMI_WEIGHT * normalize_rows(lookup_vectors(ppmi, entries)[0])]
    return make_view(np.hstack(halves), counts / (counts + HALF_CONFIDENCE_COUNT), VIEW_DIM, VIEW_WHITENING)


def build_static_view(entries: list[str]) -> View:
    vectors = encoders.encode_static([entry.replace("_", " ") for entry in entries])
    return make_view(vectors, vectors.any(axis=1), VIEW_DIM, VIEW_WHITENING)


def build_word_view(entries: list[str], selected: set[str], work_directory: Path) -> View:
    """Encode the entries that are in `selected`. The others get a confidence of 0."""
    is_selected = np.array([entry in selected for entry in entries])
    texts = [entry.replace("_", " ") for entry in entries if entry in selected]
    encoded = encoders.encode_texts(encoders.WORD_ENCODER, texts, work_directory)
    vectors = np.zeros((len(entries), encoded.shape[1]), np.float32)
    vectors[is_selected] = encoded
    return make_view(vectors, is_selected, VIEW_DIM, VIEW_WHITENING)


def build_gloss_view(
    words: list[str], definitions: list[str], wordnet: WordNet, work_directory: Path
) -> View:
    """Return a row for each word, the weighted mean of its senses' glosses, and then one per definition."""
    weights = [
        {
            wordnet.get_definition(key): sense_probability
            for key, sense_probability in wordnet.get_sense_shares(word).items()
        }
        for word in words
    ] + [{definition: 1.0} for definition in definitions]
    texts = list(dict.fromkeys(text for row in weights for text in row))
    matrix = build_matrix(weights, {text: index for index, text in enumerate(texts)})
    vectors = matrix @ normalize_rows(encoders.encode_texts(encoders.GLOSS_ENCODER, texts, work_directory))
    return make_view(vectors, np.array([bool(row) for row in weights]), VIEW_DIM, VIEW_WHITENING)


def estimate_lengths(skipgram: qlsets.Embedding, words: list[str]) -> np.ndarray:
    """Return skip-gram's vector lengths, by which `similarity` down-weights uninformative words."""
    vectors, counts = lookup_vectors(skipgram, words)
    lengths, confidence = np.linalg.norm(vectors, axis=1), counts / (counts + HALF_CONFIDENCE_COUNT)
    return confidence * lengths + (1 - confidence) * np.median(lengths[confidence > 0.5])
