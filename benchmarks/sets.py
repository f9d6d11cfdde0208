"""Evaluate degrees on human category norms, compared with the paper's cosine and gensim.

    python benchmarks/sets.py battig.csv [MODEL] [--common]
    python benchmarks/sets.py things.csv [MODEL] --subcategories

The file has the columns category and word. Six words of a category are the seeds, and its other words are
ranked among the model's first 20,000 and all labelled words. With --common, labelled words outside
those 20,000 are excluded. gensim is the cosine with the seeds' mean, or with a difference of two means.
--subcategories subtracts four words of a subcategory from seven of its category, and prints the fractions of
words that are rightly kept above 0.5 and rightly removed.
"""

import argparse
import csv
import random
import warnings
from collections import defaultdict
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import qlsets

FREQUENT_WORD_COUNT, SEED_COUNT, MAX_CASES = 20_000, 6, 80
MIN_CATEGORY_SIZE, MIN_EXCLUSIVE_WORDS, MIN_SHARED_WORDS = 15, 10, 2
PARENT_SEED_COUNT, CHILD_SEED_COUNT, MIN_PART_SIZE, MIN_KEPT_SEEDS, MIN_OVERLAP = 7, 4, 8, 3, 0.6


def read_categories(path, model, min_size=MIN_CATEGORY_SIZE):
    categories = defaultdict(dict)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["word"] in model.words:
                categories[row["category"]][row["word"]] = None
    return [list(categories[name]) for name in sorted(categories) if len(categories[name]) >= min_size]


def shuffle_copy(items):
    items = list(items)
    random.Random(0).shuffle(items)
    return items


def iter_cases(categories):
    """Yield an expression, the seeds of A, the seeds of B, and the expected members."""
    for words in shuffle_copy(categories)[:MAX_CASES]:
        yield "A", words[:SEED_COUNT], [], words
    overlaps = []
    for pair in shuffle_copy(combinations(categories, 2)):
        shared_words = set.intersection(*map(set, pair))
        a, b = ([word for word in words if word not in shared_words] for words in pair)
        if len(shared_words) >= MIN_SHARED_WORDS and min(len(a), len(b)) >= MIN_EXCLUSIVE_WORDS:
            overlaps.append((a, b, list(shared_words)))
    for a, b, shared_words in overlaps[:MAX_CASES]:
        for code, members in ("A & B", shared_words), ("A - B", a), ("A | B", a + b + shared_words):
            yield code, a[:SEED_COUNT], b[:SEED_COUNT], members


def evaluate_subcategories(session, path):
    """Return the mean fractions of words that are rightly kept and rightly removed."""
    fractions = []
    for parent, child in shuffle_copy(permutations(read_categories(path, session.model, MIN_PART_SIZE), 2)):
        kept_words, seeds = sorted({*parent} - {*child}), parent[:PARENT_SEED_COUNT]
        if (
            MIN_PART_SIZE <= len(kept_words) <= len(parent) - MIN_OVERLAP * len(child)
            and len({*seeds} - {*child}) >= MIN_KEPT_SEEDS
            and len(fractions) < MAX_CASES
        ):
            difference = session.eval("A - B", A=seeds, B=child[:CHILD_SEED_COUNT])
            kept, removed = (difference.members(words) for words in (kept_words, child[CHILD_SEED_COUNT:]))
            fractions.append((np.mean(kept > 0.5), np.mean(removed <= 0.5)))
    return np.mean(fractions, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("categories", type=Path)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--common", action="store_true")
    parser.add_argument("--subcategories", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qlsets.QlsWarning)
    session = qlsets.Session(arguments.model)
    if arguments.subcategories:
        print("kept {:.3f}  removed {:.3f}".format(*evaluate_subcategories(session, arguments.categories)))
        return
    model, keyed_vectors = session.model, session.model.to_gensim()
    categories = read_categories(arguments.categories, model)
    labelled_words = [word for words in categories for word in words]
    rows = np.union1d(np.arange(min(FREQUENT_WORD_COUNT, len(model))), model.words.find_all(labelled_words))
    vectors, candidates = model.vectors(rows), [model.words[row] for row in rows]

    def build_mask(words):
        return np.isin(rows, model.words.find_all(words))

    labelled_mask, candidate_mask = (
        build_mask(labelled_words),
        (rows < FREQUENT_WORD_COUNT) | (not arguments.common),
    )
    metrics = defaultdict(lambda: defaultdict(list))
    for code, a, b, members in iter_cases(categories):
        seed_mask, member_mask = build_mask(a + b), build_mask(members)
        test_mask = candidate_mask & ~seed_mask
        if not member_mask[test_mask].any():
            continue
        mean_vector = keyed_vectors.get_mean_vector(
            a + b, np.array([1] * len(a) + [-1 if "-" in code else 1] * len(b))
        )
        scores_by_method = {
            "qlsets": session.eval(code, A=a, B=b).members(candidates),
            "`span`": session.eval(f"span({code})", A=a, B=b).members(vectors),
            "gensim": keyed_vectors.cosine_similarities(mean_vector, vectors),
        }
        for name, scores in scores_by_method.items():
            metrics[f"`{code}`"][name].append(
                average_precision_score(member_mask[test_mask], scores[test_mask])
            )
            if code == "A":
                metrics["F1 at 0.5"][name].append(
                    f1_score(member_mask[test_mask & labelled_mask], scores[test_mask & labelled_mask] > 0.5)
                )
            if code == "A & B":
                comparison_mask = seed_mask | (member_mask & test_mask)
                metrics["both over one"][name].append(
                    roc_auc_score(member_mask[comparison_mask], scores[comparison_mask])
                )
    for task, columns in metrics.items():
        print(f"{task:14}", "  ".join(f"{name} {np.mean(values):.3f}" for name, values in columns.items()))


if __name__ == "__main__":
    main()
