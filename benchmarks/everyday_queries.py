"""Evaluate degrees on the model-labelled queries of everyday_queries.tsv.

    python benchmarks/everyday_queries.py [MODEL] [--tuning] [--failures]

Every third query is held out, and only those are scored; --tuning scores the others instead. A query is
ranked right if each member has a higher degree than each non-member, and right at 0.5 if that threshold
separates them. A query with an unknown word fails both.
"""

import argparse
import csv
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

import qlsets

HELD_OUT_STEP = 3


def read_queries(*, held_out):
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as file:
        rows = enumerate(csv.DictReader(file, delimiter="\t"), start=1)
        return [row for number, row in rows if (number % HELD_OUT_STEP == 0) == held_out]


def compute_degrees(session, query):
    """Return the degrees of the members and those of the non-members; NaN for an unknown word."""
    word_lists = query["members"].split(), query["non_members"].split()
    try:
        fuzzy_set = session.eval(query["expression"])
    except qlsets.UnknownWordError:
        return [np.full(len(words), np.nan) for words in word_lists]
    return [fuzzy_set.members(words) for words in word_lists]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--failures", action="store_true", help="print each query that is wrong at 0.5")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qlsets.QlsWarning)
    session, results = qlsets.Session(arguments.model), defaultdict(list)
    for query in read_queries(held_out=not arguments.tuning):
        members, non_members = compute_degrees(session, query)
        is_right = members.min() > 0.5 >= non_members.max()
        word_accuracy = np.mean([*(members > 0.5), *(non_members <= 0.5)])
        for kind in query["kind"], "all":
            results[kind].append((members.min() > non_members.max(), is_right, word_accuracy))
        if arguments.failures and not is_right:
            print(query["expression"], query["members"], members.round(2), sep="  ", end="  ")
            print(query["non_members"], non_members.round(2), sep="  ")
    print(f"{'':14}queries  ranked right  right at 0.5  words right")
    for kind, rows in sorted(results.items()):
        ranked, right, words = np.mean(rows, axis=0)
        print(f"{kind:14}{len(rows):7}{ranked:14.0%}{right:14.0%}{words:13.0%}")


if __name__ == "__main__":
    main()
