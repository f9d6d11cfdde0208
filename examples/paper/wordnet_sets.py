"""Build word sets from WordNet's nouns, and print them.

WordNet 3.0 is Debian's package wordnet-base (/usr/share/wordnet), or the `dict` directory of the download at
https://wordnet.princeton.edu. The word counts are auxiliary_data/enwiki_vocab_min200.txt in
https://github.com/PrincetonML/SIF; any word list in descending frequency order works.
"""

import argparse
from itertools import combinations
from pathlib import Path

import qlsets
from qlsets.io.reading import open_text

# Each set's root noun and its sense number in WordNet 3.0.
ROOTS = {
    "Male": ("male_person", 1),
    "Female": ("female_person", 1),
    "Color": ("color", 1),
    "Fruit": ("edible_fruit", 1),
    "Animal": ("animal", 1),
    "Bird": ("bird", 1),
    "Tree": ("tree", 1),
    "Flower": ("flower", 1),
    "Relative": ("relative", 1),
    "Vehicle": ("vehicle", 1),
    "Sport": ("sport", 1),
}
MIN_SET_SIZE, MAX_SET_SIZE = 20, 50
# Counts are of spellings, not senses. With every sense allowed, Animal would begin with "world" and "man".
MAX_SENSES = 2


def read_entries(path):
    with open_text(path) as file:
        yield from (line.partition("|")[0].split() for line in file if line.strip() and line[0] != " ")


def read_frequent_words(path):
    return [fields[0] for fields in read_entries(path) if fields and fields[0].isalpha()]


def build_sets(wordnet_directory, frequent_words, model):
    """Return each root's most frequent hyponyms that are in the vocabulary of `model` as written."""
    senses = {
        fields[0]: fields[-int(fields[2]) :] for fields in read_entries(wordnet_directory / "index.noun")
    }
    hyponyms, lemmas = {}, {}
    for fields in read_entries(wordnet_directory / "data.noun"):
        hyponyms[fields[0]] = [fields[index + 1] for index, field in enumerate(fields) if field == "~"]
        lemmas[fields[0]] = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
    sets = {}
    for name, (noun, sense) in ROOTS.items():
        descendants, stack = set(), [senses[noun][sense - 1]]
        while stack:
            children = set(hyponyms[stack.pop()]) - descendants
            descendants |= children
            stack += children
        # Lemmas keep their case, so names such as Jonathan, an apple, are excluded here.
        members = {
            word for node in descendants for word in lemmas[node] if node in senses[word.lower()][:MAX_SENSES]
        }
        words = [word for word in frequent_words if word in members and len(word) > 2 and word in model.words]
        if len(words) >= MIN_SET_SIZE:
            sets[name] = words[:MAX_SET_SIZE]
    return sets


def find_overlapping_pairs(sets):
    """Return the pairs of `sets` that still share a word when any one word is held out."""
    return [(a, b) for a, b in combinations(sets, 2) if len(set(sets[a]) & set(sets[b])) > 1]


def load_inputs(description):
    """Parse the command line, and return the model, the frequent words and the sets."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a vector file, gensim:NAME or hf:NAME")
    parser.add_argument("wordnet", type=Path, help="the directory that contains data.noun and index.noun")
    parser.add_argument("counts", type=Path, help="one word per line, in descending frequency order")
    arguments = parser.parse_args()
    try:
        frequent_words = read_frequent_words(arguments.counts)
        model = qlsets.load(arguments.model)
        sets = build_sets(arguments.wordnet, frequent_words, model)
    except qlsets.QlsError as error:
        parser.error(str(error))
    if len(sets) < 2:
        parser.error(f"fewer than two sets have {MIN_SET_SIZE} words in both the model and the counts")
    return model, frequent_words, sets


if __name__ == "__main__":
    for name, words in load_inputs(__doc__)[2].items():
        print(f"{name} = <{', '.join(words)}>")
