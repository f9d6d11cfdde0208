"""Time `Session.similarities` on every STS pair, against a plain loop that calls numpy's SVD for each pair.

Usage: python benchmarks/similarity.py DATA VECTORS
"""

import argparse
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import qlsets
from qlsets.core.arrays import normalize_rows
from qlsets.embeddings import whitening

METHODS = ("subspace", "jaccard", "mean", "dynamax", "bertscore")
ANGLE = 60
RUN_COUNT = 3


def compute_basis(vectors):
    left, singular_values, _ = np.linalg.svd(vectors.T, full_matrices=False)
    return left[:, singular_values > 1e-6].T


def compute_jaccard(a, b):
    basis_a, basis_b = compute_basis(a[0]), compute_basis(b[0])
    shared_dim = np.sum(
        np.linalg.svd(basis_a @ basis_b.T, compute_uv=False) >= np.cos(np.radians(ANGLE) + 1e-6)
    )
    return shared_dim / np.sum(np.linalg.svd(np.vstack([basis_a, basis_b]).T, compute_uv=False) > 1e-6)


def compute_soft_basis(unit_vectors, token_weights):
    left, singular_values, _ = np.linalg.svd(unit_vectors.T * np.sqrt(token_weights), full_matrices=False)
    return left * singular_values / np.sqrt(singular_values**2 + 0.1)


def compute_coverage(unit_vectors, token_weights, source_basis, target_basis):
    ratios = np.linalg.norm(unit_vectors @ target_basis, axis=1) / np.linalg.norm(
        unit_vectors @ source_basis, axis=1
    )
    return token_weights @ np.sqrt(np.minimum(ratios, 1))


def compute_subspace_score(a, b):
    basis_a, basis_b = compute_soft_basis(*a), compute_soft_basis(*b)
    recall, precision = compute_coverage(*a, basis_a, basis_b), compute_coverage(*b, basis_b, basis_a)
    cosine = normalize_rows(a[1] @ a[0]) @ normalize_rows(b[1] @ b[0])
    return max(0, (2 * recall * precision / (recall + precision) + cosine) / 2)


def score_in_loop(model, pairs, method):
    """The baseline has every optimisation but batching: each word is looked up, whitened and scaled once."""
    rows = {
        word: model.words.find_row(word)
        for word in {word for pair in pairs for text in pair for word in text.split()}
    }
    used_rows = sorted(set(rows.values()) - {None})
    indices_by_row = {row: index for index, row in enumerate(used_rows)}
    indices_by_word = {word: indices_by_row[row] for word, row in rows.items() if row is not None}
    vectors = model.vectors(np.array(used_rows)).astype(np.float64)
    if method == "subspace":
        components = whitening.get_components(model)
        vectors = (vectors - components.mean) @ components.compute_whitening_matrix(0.4)
    weights = np.linalg.norm(vectors, axis=1) / (1e-3 + model.frequency.probabilities[used_rows])
    unit_vectors = normalize_rows(vectors)

    def encode_text(text):
        counts = Counter(indices_by_word[word] for word in text.split() if word in indices_by_word)
        token_weights = weights[list(counts)] * np.sqrt(list(counts.values()))
        return unit_vectors[list(counts)], token_weights / token_weights.sum()

    score_pair = compute_subspace_score if method == "subspace" else compute_jaccard
    return np.array([score_pair(encode_text(a), encode_text(b)) for a, b in pairs])


def measure_best_time(action):
    times = []
    for _ in range(RUN_COUNT):
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains sts/")
    parser.add_argument("vectors", type=Path, help="the directory that contains glove.bin")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qlsets.QlsWarning)
    files = sorted(arguments.data.glob("sts/*/*.tsv"))
    if not files:
        parser.error(f"no .tsv files under {arguments.data / 'sts'}")
    pairs = [line.split("\t")[:2] for file in files for line in file.read_text("utf-8").strip().split("\n")]
    model = qlsets.load(arguments.vectors / "glove.bin")
    session = qlsets.Session(model=model)
    session.eval(f"option angle = {ANGLE}")
    print(f"{len(pairs):,} pairs, from text to scores; the best of {RUN_COUNT} runs")
    for method in METHODS:
        seconds, scores = measure_best_time(partial(session.similarities, pairs, method, "spaces"))
        line = f"{method:<10}{seconds:6.2f} s"
        if method in ("subspace", "jaccard"):
            loop_seconds, expected = measure_best_time(partial(score_in_loop, model, pairs, method))
            max_difference = np.abs(scores - expected).max()
            line += f"   loop {loop_seconds:5.2f} s   {loop_seconds / seconds:4.1f}x"
            line += f"   largest difference {max_difference:.0e}"
        print(line)


if __name__ == "__main__":
    main()
