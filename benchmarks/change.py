"""Continued training and `changed`, each compared with the usual gensim method.

python benchmarks/change.py DATA [init] [changed]
"""

import gzip
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from scipy.linalg import orthogonal_procrustes

import qlsets
from qlsets.core.arrays import normalize_rows

HELD_OUT_WORD_COUNT, SWAP_COUNT = 200, 20


def read_gzip_lines(path):
    return gzip.decompress(path.read_bytes()).decode().splitlines()


def continue_with_gensim(parent, sentences):
    """gensim cannot resume from word vectors alone, so copy those of `parent` into a new model and back."""
    model = Word2Vec(vector_size=parent.dim, sg=1, workers=2)
    model.build_vocab(sentences)
    for word, row in model.wv.key_to_index.items():
        if word in parent.words:
            model.wv.vectors[row] = parent[word]
    model.train(sentences, total_examples=len(sentences), epochs=5)
    vectors = {word: parent[word] for word in parent.words} | {
        word: model.wv[word] for word in model.wv.index_to_key
    }
    return qlsets.Embedding(list(vectors), list(vectors.values()))


def continue_with_qlsets(parent, sentences):
    return qlsets.train(sentences, init=parent)


def benchmark_init(data_directory):
    """Remove words from the bundled model, relearn them, and rank each original vector from the new one."""
    bundled_model, wordsim_path = qlsets.Session().model, data_directory / "wordsim" / "wordsim353.tsv"
    sentences = [
        re.findall("[a-z]+", line.lower())
        for line in read_gzip_lines(data_directory / "corpus" / "moby-dick.txt.gz")
    ]
    counts, wordsim_words = (
        Counter(word for line in sentences for word in line),
        wordsim_path.read_text().lower().split(),
    )
    mid_frequency_words = [
        word
        for word, count in counts.items()
        if 10 <= count <= 100 and word in bundled_model.words and word not in wordsim_words
    ]
    held_out_words = random.Random(1).sample(mid_frequency_words, HELD_OUT_WORD_COUNT)
    retained_rows = np.setdiff1d(np.arange(len(bundled_model)), bundled_model.words.find_all(held_out_words))
    parent = qlsets.Embedding(
        [bundled_model.words[row] for row in retained_rows],
        bundled_model.vectors(retained_rows),
        bundled_model.counts[retained_rows],
    )
    unit_vectors = normalize_rows(bundled_model.vectors(slice(None)))
    print("| | Seconds | WordSim-353 | Median rank | Nearest to *queequeg* |\n|---|---|---|---|---|")
    print(f"| before | | {qlsets.Session().eval('evaluate(p).spearman', p=wordsim_path)[0]:.3f} | | |")
    warm_up_words = list(parent.words)[:1000]
    qlsets.train(
        sentences[:2000], init=qlsets.Embedding(warm_up_words, parent[warm_up_words], parent.counts[:1000])
    )
    for name, train in ("gensim", continue_with_gensim), ("`init=`", continue_with_qlsets):
        start = time.perf_counter()
        session = qlsets.Session(train(parent, sentences))
        seconds = time.perf_counter() - start
        cosines = normalize_rows(session.model[held_out_words]) @ unit_vectors.T
        ranks = 1 + (
            cosines
            > cosines[np.arange(HELD_OUT_WORD_COUNT), bundled_model.words.find_all(held_out_words), None]
        ).sum(axis=1)
        score = session.eval("evaluate(p).spearman", p=wordsim_path)[0]
        neighbours = ", ".join(session.eval("nearest(queequeg, 4).word"))
        print(f"| {name} | {seconds:.1f} | {score:.3f} | {np.median(ranks):g} | {neighbours} |")


def rank_by_procrustes(old_corpus, new_corpus):
    """Train and align a model for each corpus, and sort the shared words by descending cosine distance."""
    old_model, new_model = qlsets.train(old_corpus), qlsets.train(new_corpus)
    words = [word for word in old_model.words if word in new_model.words]
    old_vectors, new_vectors = normalize_rows(old_model[words]), normalize_rows(new_model[words])
    return [
        words[index]
        for index in np.argsort(
            np.vecdot(old_vectors @ orthogonal_procrustes(old_vectors, new_vectors)[0], new_vectors)
        )
    ]


def benchmark_changed(data_directory):
    lines, rng = read_gzip_lines(data_directory / "corpus" / "wikipedia.txt.gz"), random.Random(1)
    assignments = [rng.random() < 0.5 for _ in lines]
    old_corpus, new_corpus = (
        [line for line, assignment in zip(lines, assignments, strict=True) if assignment is is_old]
        for is_old in (True, False)
    )
    frequent_words = [
        word for word, _ in Counter(word for line in lines for word in line.split()).most_common(10_000)
    ]
    swapped_words = rng.sample(frequent_words[100:], 2 * SWAP_COUNT)
    replacements = dict(
        zip(swapped_words, swapped_words[SWAP_COUNT:] + swapped_words[:SWAP_COUNT], strict=True)
    )
    subsampled_words = set(
        rng.sample([word for word in frequent_words[100:2000] if word not in replacements], 2 * SWAP_COUNT)
    )
    cases = {
        "random halves": (new_corpus, set()),
        "words swapped": (
            [" ".join(replacements.get(word, word) for word in line.split()) for line in new_corpus],
            set(replacements),
        ),
        "words made five times rarer": (
            [
                " ".join(word for word in line.split() if word not in subsampled_words or rng.random() < 0.2)
                for line in new_corpus
            ],
            subsampled_words,
        ),
    }
    print(
        f"| Case | Seconds | q ≤ 0.05 | Of those, modified "
        f"| Modified in the top {2 * SWAP_COUNT} | By Procrustes |"
    )
    print("|---|---|---|---|---|---|")
    for name, (modified_corpus, modified_words) in cases.items():
        start = time.perf_counter()
        table = qlsets.Session().eval(
            "changed(old_corpus, new_corpus, 100000)", old_corpus=old_corpus, new_corpus=modified_corpus
        )
        seconds = time.perf_counter() - start
        significant_words = {row["word"] for row in table if row["q"] <= 0.05}
        rankings = [table["word"], rank_by_procrustes(old_corpus, modified_corpus)] if modified_words else []
        hit_counts = (
            " | ".join(str(len(modified_words & set(words[: 2 * SWAP_COUNT]))) for words in rankings) or " | "
        )
        print(
            f"| {name} | {seconds:.0f} | {len(significant_words)} "
            f"| {len(significant_words & modified_words)} | {hit_counts} |",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for benchmark_name in sys.argv[2:] or ["init", "changed"]:
        {"init": benchmark_init, "changed": benchmark_changed}[benchmark_name](Path(sys.argv[1]))
