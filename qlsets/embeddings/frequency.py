"""Word frequency estimates for a model, and the SIF weights derived from them."""

import gzip
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
lazy import msgpack
lazy import wordfreq
lazy from wordfreq.numbers import digit_freq, smash_numbers
lazy from wordfreq.preprocess import preprocess_text
lazy from wordfreq.util import data_path

from qlsets.core.arrays import Floats, Ints
from qlsets.embeddings.vocabulary import Vocabulary

# SIF's parameter a (Arora et al. 2017): a word with this probability has weight 0.5.
_SIF_A = 1e-3
# Zipf-Mandelbrot: the probability at 0-based rank r is proportional to 1 / (r + _ZIPF_SHIFT).
_ZIPF_SHIFT = 3.7
# GoogleNews lacks these, so lookup finds a rare variant such as "Of", which needs the stop word's weight.
_STOP_WORDS, _STOP_WORD_PROBABILITY = ("a", "and", "of", "to"), 0.02

# Frequency order is tested on a prefix of the vocabulary, by comparing its head with the whole prefix.
_ORDER_SAMPLE_SIZE, _HEAD_SIZE = 30_000, 200
_MIN_ORDER_TEST_SIZE = 50
# From this vocabulary size on, the most frequent words reflect the language, not a topic.
_MIN_LENGTH_TEST_SIZE = 1000
# The language is detected by the model's coverage of this many of each language's top words.
_LANGUAGE_SAMPLE_SIZE = 5000
# wordfreq lists these languages in one of their two scripts, so a sample of the model's words is converted.
_TRANSLITERATED_LANGUAGES, _TRANSLITERATION_SAMPLE_SIZE = ("sh", "zh"), 20_000


def compute_sif_weights(probabilities: Floats, a: float = _SIF_A) -> Floats:
    """Return smooth inverse frequency weights: near 1 for a rare word, and near 0 for a frequent one."""
    weights: Floats = a / (a + probabilities)
    return weights


def _is_in_frequency_order(words: list[str]) -> bool:
    """Test that `words` is not sorted, and starts with short words, as frequent words are in any language."""
    if len(words) < _MIN_ORDER_TEST_SIZE:
        return True
    sample = words[:: 1 + len(words) // _MIN_LENGTH_TEST_SIZE]
    for keys in (sample, [word.casefold() for word in sample]):
        # Use a rank correlation, because collations differ and words of equal count are often sorted too.
        if abs(np.corrcoef(np.arange(len(keys)), sorted(range(len(keys)), key=keys.__getitem__))[0, 1]) > 0.5:
            return False
    if len(words) < _MIN_LENGTH_TEST_SIZE:
        return True
    lengths = np.array([len(word) for word in words])
    is_sorted_by_length = bool(np.all(np.diff(lengths) >= 0)) and lengths[0] < lengths[-1]
    return not is_sorted_by_length and lengths.mean() - lengths[
        :_HEAD_SIZE
    ].mean() >= 4 * lengths.std() / np.sqrt(_HEAD_SIZE)


@cache
def _read_simplified_characters() -> dict[int, str]:
    """wordfreq's map to Simplified Chinese. The module that exports it needs jieba, an optional segmenter."""
    data = gzip.decompress(Path(data_path("_chinese_mapping.msgpack.gz")).read_bytes())
    return dict(msgpack.unpackb(data, strict_map_key=False))


def _normalize_words(words: Iterable[str], language: str) -> list[str]:
    """Spell `words` as wordfreq's list for `language` does: its script, case, marks and apostrophe."""
    language_tag: Any = language  # wordfreq takes a string too
    character_map = {ord("’"): "'"} | (_read_simplified_characters() if language == "zh" else {})
    return [
        word
        if word.isascii() and word.islower()
        else preprocess_text(word, language_tag).translate(character_map)
        for word in words
    ]


def _lookup_probabilities(words: Vocabulary) -> Floats:
    """Return each word's probability from wordfreq, in the language that `words` covers best."""

    def compute_coverage(language: str) -> float:
        top_words = islice(chain.from_iterable(wordfreq.read_cBpack(paths[language])), _LANGUAGE_SAMPLE_SIZE)
        if language in _TRANSLITERATED_LANGUAGES:
            stride = 1 + len(words) // _TRANSLITERATION_SAMPLE_SIZE
            count = stride * len(set(top_words).intersection(_normalize_words(words[::stride], language)))
        else:
            count = int(np.sum(words.find_all(top_words) >= 0))
        return count / min(len(words), _LANGUAGE_SAMPLE_SIZE)

    def lookup_probability(key: str) -> float:
        """wordfreq lists numbers by their length, with zeros for digits."""
        if key.isalpha():
            return float(frequencies.get(key, unlisted_probability))
        return float(max(frequencies.get(smash_numbers(key), 0) * digit_freq(key), unlisted_probability))

    # Reading all languages' lists takes 1 to 2 seconds, so English is tested first.
    paths = wordfreq.available_languages("small")
    language = "en" if compute_coverage("en") > 0.9 else max(["en", *sorted(paths)], key=compute_coverage)
    frequencies = wordfreq.get_frequency_dict(language)
    unlisted_probability = min(frequencies.values()) / 2
    probabilities = np.array(list(map(lookup_probability, _normalize_words(words, language))))
    # wordfreq ignores case, so "THE" would be as frequent as "the". Assume such variants are 20 times rarer.
    case_variant_rows = [
        row for row, word in enumerate(words) if word != word.lower() and word.lower() in words
    ]
    probabilities[case_variant_rows] /= 20
    return probabilities


class WordFrequencies:
    """Frequencies from `counts`; else from Zipf's law, if `words` is in frequency order; else from wordfreq.

    `is_sorted=True` asserts frequency order without testing it.
    """

    def __init__(self, words: Vocabulary, counts: Ints | None, *, is_sorted: bool = False) -> None:
        self._words, self._counts, self._is_sorted = words, counts, is_sorted

    @cached_property
    def source(self) -> Literal["counts", "word order", "wordfreq"]:
        if self._counts is not None:
            return "counts"
        return (
            "word order"
            if self._is_sorted or _is_in_frequency_order(self._words[:_ORDER_SAMPLE_SIZE])
            else "wordfreq"
        )

    @cached_property
    def _frequencies(self) -> Floats | Ints | None:
        """Values proportional to the words' frequencies, or None if they follow from the word order."""
        return _lookup_probabilities(self._words) if self.source == "wordfreq" else self._counts

    @cached_property
    def order(self) -> Ints:
        """All rows, in descending order of frequency."""
        frequencies = self._frequencies
        return np.arange(len(self._words)) if frequencies is None else np.argsort(-frequencies, kind="stable")

    @cached_property
    def ranks(self) -> Ints:
        """Each row's index in `order`."""
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.arange(len(ranks))
        return ranks

    @cached_property
    def probabilities(self) -> Floats:
        """Each row's unigram probability."""
        if self.source == "wordfreq":
            return np.asarray(self._frequencies, np.float64)
        frequencies = 1 / (self.ranks + _ZIPF_SHIFT) if self._counts is None else np.maximum(self._counts, 1)
        probabilities: Floats = frequencies / frequencies.sum()
        return probabilities

    @cached_property
    def weights(self) -> Floats:
        """Each row's SIF weight, followed by the weight of a word with no row, for index -1."""
        probabilities = np.append(self.probabilities, 0)
        variant_rows = self._words.find_all(word for word in _STOP_WORDS if word not in self._words)
        probabilities[variant_rows[variant_rows >= 0]] = _STOP_WORD_PROBABILITY
        return compute_sif_weights(probabilities)
