"""Evaluate the `auto` angle on Battig and Montague's categories.

Usage: python benchmarks/battig.py battig.csv [MODEL ...]

Of the categories with at least 20 known words, two are related if they share three or more words, and
unrelated if they share none. Each is spanned by its first seven words that the other lacks. A good angle
makes the related ones intersect and keeps the unrelated ones disjoint.
"""

import argparse
import csv
from itertools import combinations
from pathlib import Path

import numpy as np

import qlsets


def compute_smallest_angles(model, battig_path):
    """Return the smallest principal angles of the related category pairs, and of the unrelated pairs."""
    categories = {}
    with battig_path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["word"] in model:
                categories.setdefault(row["category"], {})[row["word"]] = None
    related_angles, unrelated_angles = [], []
    for first_words, second_words in combinations(
        [words for words in categories.values() if len(words) >= 20], 2
    ):
        shared_words = first_words.keys() & second_words.keys()
        if len(shared_words) >= 3 or not shared_words:
            a, b = (
                [model[word] for word in words if word not in shared_words][:7]
                for words in (first_words, second_words)
            )
            (related_angles if shared_words else unrelated_angles).append(
                qlsets.Subspace.span(a).angles(qlsets.Subspace.span(b))[0]
            )
    return np.array(related_angles), np.array(unrelated_angles)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("battig", type=Path)
    parser.add_argument("models", nargs="*", type=Path)
    arguments = parser.parse_args()
    print(
        "| Model | `auto` angle | Related pairs that intersect | Unrelated | At 60° |\n|---|---|---|---|---|"
    )
    for path in [None, *arguments.models]:
        model = qlsets.Session(path).model
        related_angles, unrelated_angles = compute_smallest_angles(model, arguments.battig)
        rates = [
            f"{np.mean(angles <= angle):.2f}"
            for angle in (model.angle, 60)
            for angles in (related_angles, unrelated_angles)
        ]
        name = path.name if path else "bundled"
        print(f"| {name} | {model.angle}° | {rates[0]} | {rates[1]} | {rates[2]} / {rates[3]} |")


if __name__ == "__main__":
    main()
