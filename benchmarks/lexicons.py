"""Evaluate expand, audit and a simulated review, compared with gensim.

    python benchmarks/lexicons.py DATA VECTORS [--split test] [--only expand battig audit review]

DATA contains lda-1k.json (Zaheer et al. 2017), categories/battig.csv (Battig and Montague 1969) and
dictionaries/mfd2.0.dic (Frimer et al. 2019). VECTORS is a model file.
"""

import argparse
import csv
import json
import random
import warnings
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np

import qlsets

SEED_COUNT = 5
MIN_SHARED_WORDS = 10
OUTLIER_COUNT, LIST_LENGTH, REPORTED_WORD_COUNT = 5, 300, 10
REVIEWED_WORD_COUNT, REVIEW_BATCH_SIZE = 100, 10


def read_topics(data_directory, split, vectors):
    """Return the known words of LDA-1k's vocabulary, and each topic's seeds and targets."""
    lda = json.loads((data_directory / "lda-1k.json").read_text())
    words_by_id = lda["params"]["ind2word"]

    def get_known_words(word_ids):
        return [word for word_id in word_ids if (word := words_by_id[str(word_id)]) in vectors]

    return get_known_words(words_by_id), [
        (get_known_words(topic[:SEED_COUNT]), get_known_words(topic[SEED_COUNT:]))
        for topic in lda["data"][split]
    ]


def read_categories(data_directory, vectors):
    """Return Battig's categories with at least 20 known words, each ordered by response frequency."""
    words_by_category = defaultdict(dict)
    with (data_directory / "categories" / "battig.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["word"] in vectors:
                words_by_category[row["category"]][row["word"]] = None
    return {name: list(words) for name, words in words_by_category.items() if len(words) >= 20}


def compare_rankings(title, session, vectors, vocabulary, operator, cases):
    """Rank `vocabulary` for each of `cases`, a pair of seed lists and target words."""
    subset = vectors.vectors_for_all(vocabulary)
    ranks = {"qlsets": [], "gensim": []}
    for lists, targets in cases:
        seeds = list(dict.fromkeys(word for words in lists for word in words))
        bindings = dict(zip("AB", lists, strict=False))
        code = f"expand({operator.join(bindings)}, {len(vocabulary)}, among=Vocabulary)"
        rankings = {
            "qlsets": session.eval(code, Vocabulary=vocabulary, **bindings)["word"],
            "gensim": [word for word, _ in subset.most_similar(seeds, topn=len(vocabulary))],
        }
        for name, ranking in rankings.items():
            ranks_by_word = {word: rank for rank, word in enumerate(ranking, 1)}
            ranks[name] += [ranks_by_word.get(word, len(vocabulary)) for word in set(targets) - set(seeds)]
    for name, target_ranks in ranks.items():
        recall = " ".join(f"R@{k} {100 * np.mean(np.array(target_ranks) <= k):4.1f}" for k in (100, 1000))
        print(
            f"{title:26} {len(cases):3} cases  {name}  median rank {np.median(target_ranks):6.1f}  {recall}"
        )


def benchmark_expand(arguments, session, vectors):
    vocabulary, topics = read_topics(arguments.data, arguments.split, vectors)
    single_cases = [([seeds], targets) for seeds, targets in topics]
    union_cases = [([a[0], b[0]], a[1] + b[1]) for a, b in zip(topics, topics[1:] + topics[:1], strict=True)]
    intersection_cases = [([a[0], b[0]], {*a[0], *a[1]} & {*b[0], *b[1]}) for a, b in combinations(topics, 2)]
    compare_rankings("one set", session, vectors, vocabulary, "", single_cases)
    compare_rankings("union of two", session, vectors, vocabulary, "|", union_cases)
    compare_rankings(
        "intersection",
        session,
        vectors,
        vocabulary,
        "&",
        [case for case in intersection_cases if len(case[1]) >= MIN_SHARED_WORDS],
    )


def benchmark_battig(arguments, session, vectors):
    lists = list(read_categories(arguments.data, vectors).values())
    vocabulary = list(
        dict.fromkeys([*vectors.index_to_key[:30_000], *(word for words in lists for word in words)])
    )
    cases = [([words[:SEED_COUNT]], words[SEED_COUNT:]) for words in lists]
    compare_rankings("Battig, one category", session, vectors, vocabulary, "", cases)


def benchmark_audit(arguments, session, vectors):
    """Insert outliers into lists that gensim expanded, so audit is not tested on expand's output."""
    rng, detection_counts = random.Random(1), defaultdict(list)
    frequent_words = [word for word in vectors.index_to_key[500:10_000] if word.isalpha()]
    for words in read_categories(arguments.data, vectors).values():
        neighbours = vectors.most_similar(words[:10], topn=LIST_LENGTH, restrict_vocab=50_000)
        lexicon = list(dict.fromkeys(words[:10] + [word for word, _ in neighbours]))[
            : LIST_LENGTH - OUTLIER_COUNT
        ]
        outliers = rng.sample([word for word in frequent_words if word not in lexicon + words], OUTLIER_COUNT)
        lowest_ranked_words = {
            "qlsets": session.eval("audit(L)", L=lexicon + outliers)["word"][:REPORTED_WORD_COUNT],
            "gensim": [
                word for _, word in vectors.rank_by_centrality(lexicon + outliers)[-REPORTED_WORD_COUNT:]
            ],
        }
        for name, reported_words in lowest_ranked_words.items():
            detection_counts[name].append(len(set(reported_words) & set(outliers)))
    for name, counts in detection_counts.items():
        summary = f"all {OUTLIER_COUNT} in {counts.count(OUTLIER_COUNT)} of {len(counts)} lists"
        print(
            f"audit, worst {REPORTED_WORD_COUNT} of {LIST_LENGTH}  {name}  "
            f"{np.mean(counts):.2f} intruders; {summary}"
        )


def benchmark_review(arguments, session, vectors):
    """From five seeds, label candidates in batches of ten, and count the true members among the first 100."""
    dictionary = session.eval("dictionary(path)", path=arguments.data / "dictionaries" / "mfd2.0.dic")
    lists = [[word for word in words if word in vectors] for words in dictionary.categories.values()]
    expand = session.compile(f"expand(A, {REVIEW_BATCH_SIZE}, rejected=R)")
    rng = random.Random(1)
    cases_by_seeding = {
        "the first five": [(words, words[:SEED_COUNT]) for words in lists],
        "five at random": [(words, rng.sample(words, SEED_COUNT)) for words in lists * 3],
    }
    for title, cases in cases_by_seeding.items():
        hit_counts = []
        for words, seeds in cases:
            accepted_words, rejected_words = list(seeds), []
            for _ in range(REVIEWED_WORD_COUNT // REVIEW_BATCH_SIZE):
                for word in expand(A=accepted_words, R=rejected_words)["word"]:
                    (accepted_words if word in words else rejected_words).append(word)
            neighbours = vectors.most_similar(seeds, topn=REVIEWED_WORD_COUNT)
            hit_counts.append(
                (len(accepted_words) - SEED_COUNT, sum(word in words for word, _ in neighbours))
            )
        qlsets_hits, gensim_hits = np.mean(hit_counts, axis=0)
        print(f"review, from {title}: {qlsets_hits:.1f}; gensim {gensim_hits:.1f}")


def main():
    benchmarks = {
        "expand": benchmark_expand,
        "battig": benchmark_battig,
        "audit": benchmark_audit,
        "review": benchmark_review,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("vectors", type=Path)
    parser.add_argument("--split", choices=["train", "val", "test"], default="test")
    parser.add_argument("--only", nargs="+", choices=list(benchmarks), default=list(benchmarks))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qlsets.QlsWarning)
    session = qlsets.Session(arguments.vectors)
    vectors = session.model.to_gensim()
    for name in arguments.only:
        benchmarks[name](arguments, session, vectors)


if __name__ == "__main__":
    main()
