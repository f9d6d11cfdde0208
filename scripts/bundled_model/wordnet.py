"""Reads WordNet 3.0's database files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
SUFFIXES = {
    "n": [("s", ""), ("es", ""), ("men", "man"), ("ies", "y")],
    "v": [("s", ""), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")],
    "a": [("er", ""), ("est", ""), ("er", "e"), ("est", "e")],
    "r": [],
}


class Synset(NamedTuple):
    lemmas: list[str]
    parents: list[str]
    similar: list[str]
    antonyms: list[tuple[str, int]]  # a synset, and an index into its lemmas
    gloss: str
    is_instance: bool  # a named person, place or thing
    lexicographer_file: int


class Sense(NamedTuple):
    synset: str
    rank: int  # from 1, within the lemma's part of speech
    tag_count: int  # occurrences in WordNet's sense-tagged corpus
    is_inflected: bool


def parse_synset(line: str, part: str) -> tuple[str, Synset]:
    head, gloss = line.split("|", 1)
    offset, file_number, _, lemma_count, *fields = head.split()
    end = 2 * int(lemma_count, 16)
    pointers = [fields[start : start + 4] for start in range(end + 1, end + 1 + 4 * int(fields[end]), 4)]
    return part + offset, Synset(
        [lemma.partition("(")[0].lower() for lemma in fields[:end:2]],
        [part + target for kind, target, _, _ in pointers if kind in ("@", "@i")],
        [part + target for kind, target, _, _ in pointers if kind == "&"],
        [(part + target, int(indices[2:], 16) - 1) for kind, target, _, indices in pointers if kind == "!"],
        gloss.strip(),
        any(kind == "@i" for kind, *_ in pointers),
        int(file_number),
    )


class WordNet:
    """A synset's key is the letter of its part of speech followed by its offset."""

    def __init__(self, directory: Path) -> None:
        def read_records(name: str) -> list[str]:
            lines = (directory / name).read_text("latin-1").splitlines()
            return [line for line in lines if not line.startswith(" ")]

        self.synsets: dict[str, Synset] = {}
        self.index: dict[tuple[str, str], list[str]] = {}
        self._irregular: dict[tuple[str, str], list[str]] = {}
        self._tag_counts: dict[tuple[str, str, int], int] = {}
        for part, name in PARTS_OF_SPEECH.items():
            self.synsets.update(parse_synset(line, part) for line in read_records(f"data.{name}"))
            for lemma, _, count, *fields in map(str.split, read_records(f"index.{name}")):
                self.index[lemma, part] = [part + offset for offset in fields[-int(count) :]]
            for form, *lemmas in map(str.split, read_records(f"{name}.exc")):
                self._irregular[form, part] = lemmas
        for key, rank, count in map(str.split, read_records("cntlist.rev")):
            lemma, _, code = key.partition("%")
            self._tag_counts[lemma, "nvara"[int(code[0]) - 1], int(rank)] = int(count)

    def find_lemma(self, word: str, part: str) -> str | None:
        stems = [word[: -len(old)] + new for old, new in SUFFIXES[part] if word[3:].endswith(old)]
        candidates = [word, *self._irregular.get((word, part), ()), *stems]
        return next((lemma for lemma in candidates if (lemma, part) in self.index), None)

    def get_senses(self, word: str) -> list[Sense]:
        return [
            Sense(key, rank, self._tag_counts.get((lemma, part, rank), 0), lemma != word)
            for part in PARTS_OF_SPEECH
            if (lemma := self.find_lemma(word, part))
            for rank, key in enumerate(self.index[lemma, part], 1)
        ]

    def get_sense_shares(self, word: str) -> dict[str, float]:
        """Estimate the share of each main sense in the word's uses."""
        weights = {
            sense.synset: (sense.tag_count + 1 / sense.rank) ** 0.5 * (0.5 if sense.is_inflected else 1)
            for sense in self.get_senses(word)
            if sense.rank <= 2 or sense.tag_count >= 3
        }
        total = sum(weights.values())
        return {key: weight / total for key, weight in weights.items()}

    def get_definition(self, key: str) -> str:
        """Return a synset's first lemma and its gloss, without the example sentences."""
        synset = self.synsets[key]
        return f"{synset.lemmas[0].replace('_', ' ')}: {synset.gloss.partition('"')[0].rstrip('; ')}"

    def iterate_training_lines(self) -> Iterator[str]:
        """Yield each synset's lemmas, hypernyms and gloss in the corpus's format."""
        for synset in self.synsets.values():
            hypernyms = [self.synsets[parent].lemmas[0] for parent in synset.parents]
            text = " ".join([*synset.lemmas, *hypernyms, synset.gloss])
            yield " ".join(re.findall(r"[a-z0-9]+", text.lower()))
