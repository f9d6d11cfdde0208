"""`subwords=true` against gensim's `FastText`, on German news from which 1,000 words are removed.

    python benchmarks/subwords.py DATA [SEED]

Contexts: each removed word's vector ranks the mean contexts of all removed words, and the score is the mean
reciprocal rank of its own. Inflections: the fraction of removed words whose ten nearest words include a form
that differs only in its ending, among those that have such a form.
"""

import gzip
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from gensim.models import FastText

import qlsets
from qlsets.core.arrays import normalize_rows
from qlsets.core.threads import get_core_count

HELD_OUT_WORD_COUNT, WINDOW = 1000, 5


def read_lines(data_directory):
    with gzip.open(data_directory / "documents" / "gnad-german.jsonl.gz", "rt", encoding="utf-8") as file:
        return [re.findall(r"[^\W\d_]+", json.loads(line)["text"].lower()) for line in file]


def select_held_out_words(lines, seed):
    counts = Counter(word for line in lines for word in line)
    candidates = [word for word, count in counts.items() if 3 <= count <= 30 and len(word) > 4]
    return random.Random(seed).sample(candidates, HELD_OUT_WORD_COUNT)


def strip_ending(word):
    return re.sub("(?:e[mnrs]?|[ns])$", "", word)


def score_vectors(words, vectors, held_out_words, held_out_vectors, lines):
    """Return the two scores. `words` is in frequency order, and its first 100 are not used as contexts."""
    vectors, held_out_vectors = normalize_rows(vectors), normalize_rows(held_out_vectors)
    rows, context_rows = {word: row for row, word in enumerate(words)}, defaultdict(list)
    for line in lines:
        line_rows = [rows.get(word, 0) for word in line]
        for position, word in enumerate(line):
            context_rows[word] += line_rows[max(0, position - WINDOW) : position + WINDOW + 1]
    mean = vectors.mean(axis=0)
    contexts = [
        (vectors[[row for row in context_rows[word] if row >= 100]] - mean).sum(0) for word in held_out_words
    ]
    cosines = (held_out_vectors - mean) @ normalize_rows(np.array(contexts)).T
    ranks = (cosines >= cosines.diagonal()[:, None]).sum(axis=1)
    stems = np.array([strip_ending(word) for word in words])
    nearest_rows = np.argpartition(-held_out_vectors @ vectors.T, 10)[:, :10]
    held_out_stems = np.array([strip_ending(word) for word in held_out_words])
    has_inflection = (stems[nearest_rows] == held_out_stems[:, None]).any(axis=1)
    return np.mean(1 / ranks), has_inflection[np.isin(held_out_stems, stems)].mean()


def train_gensim(path, seed):
    model = FastText(corpus_file=str(path), sg=1, workers=get_core_count(), seed=seed).wv
    return model.index_to_key, model


def train_qlsets(path, seed):
    model = qlsets.train(path, subwords=True, seed=seed)
    return list(model.words), model


def main(data_directory, seed=1):
    lines = read_lines(Path(data_directory))
    held_out_words = select_held_out_words(lines, int(seed))
    held_out_set = set(held_out_words)
    qlsets.train(lines[:50], subwords=True)  # fill the kernel cache
    print("| Trainer | Seconds | CPU seconds | Contexts | Inflections |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "corpus.txt")
        text = "".join(" ".join(word for word in line if word not in held_out_set) + "\n" for line in lines)
        path.write_text(text, encoding="utf-8")
        for name, train in ("gensim", train_gensim), ("qlsets", train_qlsets):
            start, cpu_start = time.perf_counter(), time.process_time()
            words, model = train(path, int(seed))
            times = f"{time.perf_counter() - start:.1f} | {time.process_time() - cpu_start:.1f}"
            scores = score_vectors(words, model[words], held_out_words, model[held_out_words], lines)
            print(f"| {name} | {times} | {scores[0]:.3f} | {scores[1]:.3f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
