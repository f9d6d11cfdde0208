"""Selects the model's entries and estimates their frequencies."""

import re
from collections import Counter
from collections.abc import Iterable

import regex
import wordfreq

from bundled_model.sources import Term
from bundled_model.wordnet import WordNet

# Ranks in wordfreq's English list. Rare words that WordNet lacks are mostly names and misspellings.
MAX_RANK, MAX_WORDNET_RANK = 60_000, 130_000
FUNCTION_WORD_COUNT = 100
MIN_PHRASE_COUNT = 4
MIN_PROSE_COUNT = 5
EXCLUDED_PHRASES = re.compile(
    "^(kingdom|phylum|subclass|young|long|large|small|going|taking|coming|giving)_"
    "|^(king|queen|kingdom|republic|capital)_of_|_(genus|deal|hundred|thousand|away|off|down|over)$|^(old|little)_(man|woman|lady|boy|girl)$"
)
MAX_PHRASE_LENGTH = 4
MIN_COUNT = 5  # in a billion words: half of the lowest frequency in wordfreq


def select_words(wordnet: WordNet) -> list[str]:
    return [
        word
        for rank, word in enumerate(wordfreq.top_n_list("en", MAX_WORDNET_RANK, "large"))
        if re.fullmatch("[a-zà-öø-ÿ]+", word) and (rank < MAX_RANK or wordnet.get_senses(word))
    ]


class PhraseJoiner:
    """Joins a line's phrases with underscores. The leftmost match wins, and then the longest."""

    def __init__(self, phrases: set[str]) -> None:
        self._phrases = phrases
        self._second_words: dict[str, set[str]] = {}
        for first, second, *_ in (phrase.split("_") for phrase in phrases):
            self._second_words.setdefault(first, set()).add(second)

    def join_line(self, line: str) -> list[str]:
        tokens, joined, end = line.split(), [], 0
        for start in range(len(tokens) - 1):
            if tokens[start + 1] in self._second_words.get(tokens[start], ()) and start >= end:
                for length in range(MAX_PHRASE_LENGTH, 1, -1):
                    if (phrase := "_".join(tokens[start : start + length])) in self._phrases:
                        joined += [*tokens[end:start], phrase]
                        end = start + length
                        break
        return joined + tokens[end:]


def count_phrases(wordnet: WordNet, lines: list[str]) -> Counter[str]:
    """Count WordNet's multi-word nouns in `lines`, except those that are often ordinary word sequences."""
    function_words = set(wordfreq.top_n_list("en", FUNCTION_WORD_COUNT)) - {"new", "time", "first", "good"}
    candidates = {
        lemma
        for lemma, part in wordnet.index
        if part == "n"
        and re.fullmatch("[a-z]{2,}(_[a-z]{2,})+", lemma)
        and not function_words & {lemma.split("_")[0], lemma.split("_")[-1]}
        and not lemma.startswith(("genus_", "family_"))
    }
    joiner = PhraseJoiner(candidates)
    return Counter(token for line in lines for token in joiner.join_line(line) if "_" in token)


def is_emoji(entry: str) -> bool:
    return not entry.isascii() and bool(regex.match(r"\p{Extended_Pictographic}", entry))


def select_emoji(annotations: dict[str, list[str]]) -> dict[str, str]:
    """Map each emoji that wordfreq lists to its base character, which has no skin tone or gender."""
    return {
        token if "\u200d" in token else token.replace("\ufe0f", ""): token[0]
        for token in wordfreq.iter_wordlist("en", "large")
        if is_emoji(token) and token[0] in annotations and token[0] not in "©®™"
        # Other joined sequences, such as the rainbow flag, do not mean what their first character means.
        if regex.fullmatch(r".\p{Emoji_Modifier}?\ufe0f?(\u200d[♀♂]\ufe0f)?", token)
    }


def estimate_counts(
    words: Iterable[str], phrase_counts: dict[str, int], corpus_size: int, terms: dict[str, Term]
) -> dict[str, int]:
    """Return each entry's occurrences in a billion words, in descending order."""
    published = wordfreq.get_frequency_dict("en", "large")

    def estimate_frequency(word: str) -> float:
        if word in phrase_counts:
            # The corpus is old and encyclopaedic, so it overrates many names.
            rarest_part = min(published.get(part, 0) for part in word.split("_"))
            return min(phrase_counts[word] / corpus_size, rarest_part / 2)
        if word.isascii() and word.isalnum() and not word.isalpha():
            return wordfreq.word_frequency(word, "en")  # the list itself replaces digits with zeros
        return published.get(word, 0) + published.get(word + "\ufe0f", 0)

    counts = {
        word: round(
            max(1e9 * estimate_frequency(word), 10 ** terms[word].zipf if word in terms else MIN_COUNT)
        )
        for word in words
    }
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def select_phrases(candidates: Iterable[str], prose_counts: Counter[str]) -> dict[str, int]:
    """Keep the phrases that occur outside WordNet's glosses, without taxonomy and free word combinations."""
    return {
        phrase: prose_counts[phrase]
        for phrase in candidates
        if prose_counts[phrase] >= MIN_PROSE_COUNT and not EXCLUDED_PHRASES.search(phrase)
    }
