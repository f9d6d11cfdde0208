"""Time queries and their baselines in the same run. `speed.py` prints the results."""

import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
lazy import faiss

import qlsets
from qlsets.sets.list_scorer import WordListScorer
from qlsets.sets.reference_distribution import ReferenceDistribution

QLSETS = str(Path(sys.executable).with_name("qlsets"))


def measure_median_seconds(action, repeats, warm_up_count=1):
    for _ in range(warm_up_count):
        action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_process_seconds(*commands, repeats):
    """Return each command's median seconds. Runs are interleaved to cancel drift in machine speed."""
    rounds = [
        [
            measure_median_seconds(
                partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL), 1, 0
            )
            for command in commands
        ]
        for _ in range(repeats + 1)
    ]
    return tuple(np.median(rounds[1:], axis=0))


def benchmark_nearest_process(path, keyed_vectors, temporary_directory):
    keyed_vectors.save(str(temporary_directory / "model.kv"))
    word = keyed_vectors.index_to_key[1500]
    gensim_program = "import sys; from gensim.models import KeyedVectors\n"
    gensim_program += "KeyedVectors.load(sys.argv[1], mmap='r').most_similar(sys.argv[2])"
    yield (
        "a whole process: one `nearest`",
        "gensim, mapped `.kv`",
        *measure_process_seconds(
            [QLSETS, "-m", str(path), "-e", f'nearest("{word}")'],
            [sys.executable, "-c", gensim_program, str(temporary_directory / "model.kv"), word],
            repeats=9,
        ),
    )


def benchmark_startup():
    baseline_imports = {"numpy, lark and rich": "numpy, lark, rich.console", "numpy alone": "numpy"}
    qlsets_seconds, *baseline_seconds = measure_process_seconds(
        [QLSETS, "-e", "member(orange, Color & Fruit)"],
        *([sys.executable, "-c", f"import {modules}"] for modules in baseline_imports.values()),
        repeats=21,
    )
    for name, seconds in zip(baseline_imports, baseline_seconds, strict=True):
        yield (
            "a whole process: `member(orange, Color & Fruit)`, bundled model",
            f"importing {name}",
            qlsets_seconds,
            seconds,
        )


def _compare_latencies(run_qlsets, run_baseline, inputs, repeats, results_match):
    """Check that both agree on `inputs`, then time them. The warm-up builds the int8 index."""
    for argument in inputs[:5]:
        assert results_match(run_qlsets(argument), run_baseline(argument)), argument
    input_cycle = cycle(inputs)
    return (
        measure_median_seconds(lambda: run_qlsets(next(input_cycle)), repeats[0], 40),
        measure_median_seconds(lambda: run_baseline(next(input_cycle)), repeats[1]),
    )


def benchmark_batch(model, keyed_vectors):
    session, unit_vectors = qlsets.Session(model), keyed_vectors.get_normed_vectors()
    index = faiss.IndexFlatIP(model.dim)
    index.add(unit_vectors)
    rows = np.random.default_rng(1).choice(50_000, 1000, replace=False)
    words = [keyed_vectors.index_to_key[row] for row in rows]

    def run_qlsets():
        return session.eval("nearest(words)", words=words)

    def run_baseline():
        return index.search(unit_vectors[rows], 11)[0][:, 1:]

    assert np.allclose(run_qlsets()["cos"], run_baseline().ravel(), atol=1e-5)
    yield (
        "`nearest` for 1,000 words, warm",
        "faiss `IndexFlatIP`",
        measure_median_seconds(run_qlsets, 5),
        measure_median_seconds(run_baseline, 5),
    )


def _compute_basis(vectors):
    left, singular_values, _ = np.linalg.svd(vectors.T, full_matrices=False)
    return left[:, singular_values > 1e-6].T


def _compute_membership(vector, spanning_vectors):
    """Follow the subspace paper's code: orthonormalise, then take the largest singular value."""
    return np.linalg.svd(_compute_basis(spanning_vectors) @ _compute_basis(vector[None]).T).S[0]


def benchmark_warm_queries(model, keyed_vectors):
    session = qlsets.Session(model)
    rng = np.random.default_rng(1)
    words = [word for word in keyed_vectors.index_to_key[1000:20_000] if word.isalpha()]
    query_words = rng.choice(words, 2000).tolist()
    lists = [rng.choice(words, 16, replace=False).tolist() for _ in range(20)]
    unit_vectors = keyed_vectors.get_normed_vectors()

    def get_rows(word_list):
        return [keyed_vectors.key_to_index[word] for word in word_list]

    def select_top_words(scores):
        top_rows = np.argpartition(-scores, 10)[:10]
        return [keyed_vectors.index_to_key[row] for row in top_rows[np.argsort(-scores[top_rows])]]

    frequency_prior = model.get_derived(ReferenceDistribution).get_frequency_prior(slice(-1))
    scorers = {
        tuple(sublist): WordListScorer(model, model.lookup_words(sublist))
        for word_list in lists
        for sublist in (word_list, word_list[:8], word_list[8:])
    }

    def compute_log_odds(word_list):
        """Return the log-odds of every word's degree. Fitting the scorer is not timed."""
        scorer = scorers[tuple(word_list)]
        subspace = scorer.soft_subspace
        products = unit_vectors @ subspace.directions.T.astype(np.float32) - subspace.offsets.astype(
            np.float32
        )
        linear_terms, products = products @ subspace.weights.astype(np.float32), np.maximum(products, 0)
        z = linear_terms + np.sqrt(np.einsum("ij,ij->i", products, products)) + subspace.shift
        result = scorer.calibrator.compute_log_odds(z, frequency_prior)
        result[get_rows(word_list)] = np.inf
        return result

    def run_numpy_words(word_list):
        scores = compute_log_odds(word_list)
        scores[get_rows(word_list)] = -np.inf
        return [word for word in select_top_words(scores) if scores[keyed_vectors.key_to_index[word]] >= 0]

    def run_numpy_find(word_list):
        return select_top_words(
            np.where(compute_log_odds(word_list[:8]) < 0, compute_log_odds(word_list[8:]), -np.inf)
        )

    def have_same_words(actual, expected):
        return set(actual) == set(expected)

    nearest_query, words_query = session.compile("nearest(w)"), session.compile("words(A)")
    find_query = session.compile("find w where member(w, A) < 0.5 by member(w, B)")
    yield (
        "`nearest`, warm",
        "gensim `most_similar`",
        *_compare_latencies(
            lambda word: nearest_query(w=word)["word"],
            lambda word: [neighbour for neighbour, _ in keyed_vectors.most_similar(word)],
            query_words,
            (41, 21),
            have_same_words,
        ),
    )
    yield (
        "`words(A)` for 16 words, warm",
        "the same computation in numpy",
        *_compare_latencies(
            lambda word_list: words_query(A=word_list)["word"],
            run_numpy_words,
            lists,
            (21, 11),
            have_same_words,
        ),
    )
    yield (
        "`find` with two memberships, warm",
        "the same computation in numpy",
        *_compare_latencies(
            lambda word_list: find_query(A=word_list[:8], B=word_list[8:])["word"],
            run_numpy_find,
            lists,
            (11, 11),
            have_same_words,
        ),
    )

    a, b = lists[0], lists[0][:4] + lists[1][:12]
    session.eval("option angle = 60; A = a; B = b", a=a, b=b)

    def compute_intersection_cosine(word):
        first_basis, second_basis = (
            _compute_basis(unit_vectors[get_rows(word_list)].astype(float)) for word_list in (a, b)
        )
        left, cosines, right = np.linalg.svd(first_basis @ second_basis.T)
        return _compute_membership(
            unit_vectors[keyed_vectors.key_to_index[word]],
            (left.T @ first_basis + right @ second_basis)[cosines >= 0.5],
        )

    def compute_complement_cosine(word):
        complement_basis = np.linalg.svd(unit_vectors[get_rows(a)].astype(float)).Vh[len(a) :]
        return _compute_membership(unit_vectors[keyed_vectors.key_to_index[word]], complement_basis)

    def have_same_cosine(actual, expected):
        return abs(actual - expected) < 1e-5

    # The baseline for a degree is the paper's cosine, which is cheaper than fitting two list scorers.
    for code, baseline_name, action, results_match in [
        (
            "member(w, A & B)",
            "the paper's cosine in numpy, with an SVD each call",
            compute_intersection_cosine,
            lambda *_: True,
        ),
        (
            "member(w, span(A & B))",
            "numpy, with an SVD each call",
            compute_intersection_cosine,
            have_same_cosine,
        ),
        (
            "member(w, span(~A))",
            "numpy, with a full SVD each call",
            compute_complement_cosine,
            have_same_cosine,
        ),
    ]:
        query = session.compile(code)
        times = _compare_latencies(
            lambda word, query=query: query(w=word), action, query_words, (1900, 101), results_match
        )
        yield f"a compiled `{code}`, a new `w` each call", baseline_name, *times
