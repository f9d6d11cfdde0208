"""Builds the bundled model, qlsets/data/default.qlm.

Usage: python scripts/build_default_model.py wikipedia.txt.gz novels.txt.gz --work-directory DIRECTORY

The corpora hold a paragraph on each line, in lower-case letters and digits. The other sources are downloaded
by name. docs/bundled-model.md describes the sources and the method. Git keeps every version of the model,
so rebuild it rarely.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bundled_model import distributional, encoders, fusion, hubness, retrofitting, sources, views, vocabulary
from bundled_model.fusion import normalize_rows
from bundled_model.sources import Term
from bundled_model.wordnet import WordNet

import qlsets

SOURCE = "bundled: Wikipedia (2007), novels (1726 to 1920), WordNet 3.0 and pretrained encoders"
ENCODED_WORD_COUNT = 30_000  # the transformer knows little of rarer words but their spelling


class Settings(NamedTuple):
    dim: int = 256
    corpus_weight: float = 1.6
    word_weight: float = 1.3
    static_weight: float = 0.8
    gloss_weight: float = 0.35
    ancestor_pull: float = 0.5
    antonym_push: float = 0.5
    constituent_push: float = 0.4
    emoji_offset: float = 0.9
    class_push: float = 0.4
    whitening: float = 0.25  # the power of the variances that the stored components are divided by


class Inputs(NamedTuple):
    """`vectors` has each view's rows: one for each key of `counts`, and then one for each key of `terms`."""

    counts: dict[str, int]
    terms: dict[str, Term]
    vectors: dict[str, np.ndarray]
    lengths: np.ndarray
    wordnet: WordNet


def define_emoji(annotations: dict[str, list[str]], terms: dict[str, Term]) -> dict[str, Term]:
    """Define each emoji by its row in terms.tsv, or else by its CLDR name and keywords."""
    defined = {}
    for emoji, base in vocabulary.select_emoji(annotations).items():
        labels = [label.lower() for label in annotations[base]]
        related = [label.replace(" ", "_") for label in labels if label != "face"]
        defined[emoji] = terms.get(base) or Term(1, related, ", ".join(labels))
    return defined


def get_definition_text(entry: str, term: Term) -> str:
    return term.definition if vocabulary.is_emoji(entry) else f"{entry.replace('_', ' ')}: {term.definition}"


def prepare_inputs(corpora: list[Path], work_directory: Path) -> Inputs:
    wordnet = WordNet(sources.fetch_debian_package("wordnet-base", work_directory) / "wordnet")
    cldr_directory = sources.fetch_debian_package("unicode-cldr-core", work_directory)
    terms = sources.read_terms()
    terms |= define_emoji(sources.read_emoji_annotations(cldr_directory), terms)

    prose, glosses = sources.read_corpus(corpora), list(wordnet.iterate_training_lines())
    prose_counts = vocabulary.count_phrases(wordnet, prose)
    total_counts = prose_counts + vocabulary.count_phrases(wordnet, glosses)
    candidates = {phrase for phrase, count in total_counts.items() if count >= vocabulary.MIN_PHRASE_COUNT}
    lines = distributional.prepare_corpus(prose, glosses, candidates)
    skipgram = distributional.train_cached(lines, distributional.SKIPGRAM, work_directory)
    ppmi = distributional.train_cached(lines, distributional.PPMI, work_directory)

    # An entry of the installed bundled model stays in it, so that users' scripts keep running.
    published = qlsets.Session().model.words
    common_words = vocabulary.select_words(wordnet)
    phrases = vocabulary.select_phrases(candidates, prose_counts)
    corpus_size = sum(line.count(" ") + 1 for line in prose)
    counts = vocabulary.estimate_counts(
        {*published, *common_words, *phrases, *terms}, phrases, corpus_size, terms
    )

    words = list(counts)
    definitions = [get_definition_text(entry, term) for entry, term in terms.items()]
    entries = words + definitions
    encoded = {*common_words[:ENCODED_WORD_COUNT], *definitions}
    vectors = fusion.impute_views(
        {
            "corpus": views.build_corpus_view(skipgram, ppmi, entries),
            "word": views.build_word_view(entries, encoded, work_directory),
            "static": views.build_static_view(entries),
            "gloss": views.build_gloss_view(words, definitions, wordnet, work_directory),
        }
    )
    return Inputs(counts, terms, vectors, views.estimate_lengths(skipgram, words), wordnet)


def apply_definitions(vectors: np.ndarray, inputs: Inputs) -> np.ndarray:
    """Blend each term's vector with those of its definition and its related words. Drop definition rows."""
    indices = {word: index for index, word in enumerate(inputs.counts)}
    related = retrofitting.build_matrix(
        ({word: 1 for word in term.related if word in indices} for term in inputs.terms.values()), indices
    )
    rows = [indices[entry] for entry in inputs.terms]
    result, defined = vectors[: len(indices)].copy(), vectors[len(indices) :]
    # The encoders have no information on emoji, and WordNet's words keep their older senses.
    own_weights = [
        2.0 if inputs.wordnet.get_senses(entry) else 0 if vocabulary.is_emoji(entry) else 0.8
        for entry in inputs.terms
    ]
    anchors = np.array(own_weights)[:, None] * result[rows] + defined
    for _ in range(2):  # related words may themselves be terms
        result[rows] = normalize_rows(anchors + normalize_rows(related @ result))
    return result


def build_model(inputs: Inputs, settings: Settings) -> qlsets.Embedding:
    words = list(inputs.counts)
    weights = {name: getattr(settings, f"{name}_weight") for name in inputs.vectors}
    vectors, variances = fusion.fuse_views(inputs.vectors, weights, settings.dim)
    vectors = apply_definitions(vectors, inputs)
    membership, antonyms = retrofitting.build_relations(inputs.wordnet, words)
    vectors = retrofitting.pull_to_ancestors(vectors, membership, settings.ancestor_pull)
    vectors = retrofitting.push_from_words(vectors, antonyms, settings.antonym_push)
    vectors = hubness.push_from_constituents(vectors, words, settings.constituent_push)
    vectors = hubness.offset_emoji(vectors, words, settings.emoji_offset)
    vectors = hubness.push_from_classes(vectors, words, inputs.wordnet, settings.class_push)
    matrix = normalize_rows(vectors * variances ** (0.5 - settings.whitening)) * inputs.lengths[:, None]
    origin = {
        "source": SOURCE,
        "license": "CC-BY-SA-4.0; see default.NOTICE.txt",
        "encoders": [encoders.WORD_ENCODER, encoders.GLOSS_ENCODER, encoders.STATIC_ENCODER],
        "skipgram": distributional.SKIPGRAM,
        "ppmi": distributional.PPMI,
        "settings": settings._asdict(),
    }
    return qlsets.Embedding(words, matrix, list(inputs.counts.values()), origin)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs=2, type=Path)
    parser.add_argument("--work-directory", type=Path, required=True, help="caches downloads and vectors")
    parser.add_argument("--output", type=Path, default=Path(qlsets.__file__).parent / "data" / "default.qlm")
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    model = build_model(prepare_inputs(arguments.corpora, arguments.work_directory), Settings())
    model.save(arguments.output, existing="replace", dtype="int8")
    print(f"wrote {model} to {arguments.output}")


if __name__ == "__main__":
    main()
