import dataclasses
import inspect
import os
import signal
import subprocess
import sys
import threading
import time
from unittest.mock import Mock

import numpy as np
import pytest

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.core import memory
from qlsets.core.arrays import normalize_rows
from qlsets.core.threads import get_core_count, run_parallel
from qlsets.training import schedule, svd, word2vec
from qlsets.training.balancing import balance_vectors
from qlsets.training.corpus import open_corpus
from qlsets.training.options import TrainOptions

SMALL_OPTIONS = {"dim": 12, "epochs": 3, "sample": 0, "threads": 1}


def compute_topic_accuracy(model):
    """The fraction of words whose nearest neighbour has the same topic."""
    words = [word for word in model.words if word != "the"]
    vectors = normalize_rows(np.array([model[word] for word in words]))
    nearest = (vectors @ vectors.T - 2 * np.eye(len(words))).argmax(axis=1)
    return np.mean([word[:2] == words[neighbour][:2] for word, neighbour in zip(words, nearest, strict=True)])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sampler": "strict"},
        {"sampler": "standard"},
        {"arch": "cbow"},
        {"arch": "cbow", "sampler": "standard"},
        {"arch": "svd", "dim": 6},
        {"dim": 33, "window": 40, "negatives": 17, "threads": 3},
        {"dim": 9, "window": 1, "negatives": 1, "sample": 0.01},
    ],
    ids=str,
)
def test_topics_are_learnt(topic_lines, options):
    assert compute_topic_accuracy(qlsets.train(topic_lines, **SMALL_OPTIONS | options)) == 1


def test_train_and_query_in_one_script(topics_file):
    script = f'train "{topics_file}" as trained with dim=12, sample=0\nnearest(t1w1, 3).word @ trained'
    assert [word[:2] for word in qlsets.Session().eval(script)] == ["t1"] * 3


def test_the_penn_treebank(public_data):
    model = qlsets.train(public_data / "corpus" / "ptb.train.txt.gz", dim=32, epochs=2)
    assert {"tuesday", "wednesday", "friday"} & set(qlsets.Session(model).eval("nearest(monday, 4).word"))


@pytest.mark.parametrize(
    "options",
    [{}, {"sampler": "strict"}, {"sampler": "standard"}, {"arch": "cbow"}, {"arch": "svd"}],
    ids=str,
)
def test_one_seed_gives_identical_bytes_on_any_number_of_threads(
    zipf_lines, small_blocks, monkeypatch, options
):
    monkeypatch.setattr(svd, "_CELLS_PER_BLOCK", 2000)
    options = {"dim": 20, "epochs": 2, "min_count": 2} | options
    expected_model, *models = (
        qlsets.train(zipf_lines, threads=threads, **options) for threads in (1, 2, 3, 16)
    )
    for model in models:
        assert (model.matrix.tobytes(), model.origin) == (
            expected_model.matrix.tobytes(),
            expected_model.origin,
        )
    assert qlsets.train(zipf_lines, seed=2, **options).digest != expected_model.digest


def test_a_file_and_its_lines_give_one_model(topic_lines, topics_file):
    assert (
        qlsets.train(topics_file, **SMALL_OPTIONS).digest == qlsets.train(topic_lines, **SMALL_OPTIONS).digest
    )


@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
def test_many_replicas_of_the_same_few_words_do_not_overshoot(topic_lines, monkeypatch, arch):
    many_replicas = qlsets.train(topic_lines * 14, arch=arch, **SMALL_OPTIONS | {"epochs": 16})
    monkeypatch.setattr(schedule, "_TARGET_REPLICAS", 1)
    few_replicas = qlsets.train(topic_lines * 14, arch=arch, **SMALL_OPTIONS | {"epochs": 16})
    assert compute_topic_accuracy(many_replicas) == 1
    assert many_replicas.origin["loss"][-1] < few_replicas.origin["loss"][-1] + 0.05


def test_training_starts_from_initial_vectors(topic_lines):
    options = TrainOptions(dim=4, lr=1e-9)
    with open_corpus(topic_lines, options) as corpus:
        inputs, outputs = (
            np.random.default_rng(0).normal(0, 0.3, (2, len(corpus.words), 4)).astype(np.float32)
        )
        inputs[5] = np.nan
        trainer = word2vec.Word2Vec(corpus, options, word2vec.InitialVectors(inputs, outputs))
        trainer.run(None)
    weights = trainer.weights
    inputs[5] = weights.inputs[5]
    assert 0 < np.abs(inputs[5]).max() < 0.3
    np.testing.assert_allclose([weights.inputs, weights.outputs], [inputs, outputs], atol=1e-4)


def test_the_signature_lists_the_options():
    options = [option.name for option in dataclasses.fields(TrainOptions)]
    assert list(inspect.signature(qlsets.train).parameters) == ["corpus", *options, "progress"]


@pytest.mark.parametrize(("word_count", "expected"), [(20_000, 1), (200_000, 2), (887_000, 16), (10**8, 64)])
def test_a_round_has_work_for_sixteen_threads_from_a_million_words(word_count, expected):
    assert schedule.plan_rounds(word_count, TrainOptions(threads=64)).thread_count == expected


def test_a_corpus_on_one_line_trains_in_full(topic_lines):
    line = " ".join(sorted(topic_lines, key=lambda line: min(line.split())[:2]))
    model = qlsets.train([line], **SMALL_OPTIONS | {"threads": 2})
    assert compute_topic_accuracy(model) == 1


def test_progress_and_history(topic_lines):
    reports = []
    origin = qlsets.train(topic_lines, progress=reports.append, **SMALL_OPTIONS).origin
    last_reports = {report.task: report for report in reports}
    assert list(last_reports)[-3:] == ["counting pairs", "indexing pairs", "training"]
    assert all(report.done == report.total for report in last_reports.values())
    assert last_reports["training"].total == 3 * 20_000
    assert all(substring in last_reports["training"].detail for substring in ("words/s", "loss", "left"))
    assert len(origin["loss"]) == 3
    assert origin["loss"][0] > origin["loss"][-1] > 0
    assert origin["cooccurring_pairs"] == pytest.approx((6 * 12 * 11 + 2 * 72) / (73 * 72), rel=1e-3)
    assert 0.25 < origin["cooccurring_draws"] < 0.35


@pytest.mark.parametrize("lr", [5, 1e6, 1e300])
@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
def test_a_diverged_model_is_not_returned_or_saved(topic_lines, tmp_path, arch, lr):
    with pytest.raises(QlsError, match="diverged"):
        qlsets.train(topic_lines, arch=arch, lr=lr, checkpoint=tmp_path, **SMALL_OPTIONS)
    for path in tmp_path.iterdir():
        with np.load(path) as saved:
            assert saved["epochs"] < 3
            assert np.isfinite(saved["inputs"]).all()


def test_an_interrupt_stops_the_threads_and_leaves_the_session_usable(topics_file, monkeypatch):
    def send_interrupt(report):
        if report.task == "training":
            os.kill(os.getpid(), signal.SIGINT)

    # The pool reuses its threads, so fill it first: a new thread then means that one is still blocked.
    barrier = threading.Barrier(3 * get_core_count(), timeout=30)
    run_parallel(range(barrier.parties), lambda *_: barrier.wait(), barrier.parties)
    kernel = Mock(wraps=word2vec.run_rounds)
    monkeypatch.setattr(word2vec, "run_rounds", kernel)
    session, threads = qlsets.Session(progress=send_interrupt), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        session.eval(f'train "{topics_file}" with epochs=100000')
    block_count = kernel.call_count
    time.sleep(0.1)
    assert kernel.call_count == block_count > 0
    assert threading.active_count() == threads
    assert session.eval("dim(<red, blue>)") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 10_000}, r"(?s)the vectors need.*lower dim"),
        ({"cooccur": 100}, "(?s)pairs.*sampler=standard"),
    ],
)
def test_too_little_memory_names_the_options_that_help(zipf_lines, monkeypatch, options, message):
    monkeypatch.setattr(memory, "get_available_memory", lambda: 10**7)
    with pytest.raises(QlsError, match=message):
        qlsets.train(zipf_lines, min_count=1, **options)


def test_sparse_svd_matches_dense_svd(topic_lines):
    model = qlsets.train(topic_lines[:300], arch="svd", dim=6, window=1)
    counts = np.zeros((len(model), len(model)))
    for line in topic_lines[:300]:
        rows = model.words.find_all(line.split())
        np.add.at(counts, (rows[1:], rows[:-1]), 1)
    counts += counts.T
    contexts = counts.sum(axis=0) ** 0.75
    ratios = counts / counts.sum(axis=1, keepdims=True) / (contexts / contexts.sum())
    left, values, _ = np.linalg.svd(np.log(np.maximum(ratios, 1)))
    np.testing.assert_allclose(
        model.matrix @ model.matrix.T, left[:, :6] * values[:6] @ left[:, :6].T, atol=1e-3
    )


def test_svd_drops_words_with_a_zero_vector(topic_lines):
    with pytest.warns(QlsWarning, match="1 word .*: alone"):
        assert "alone" not in qlsets.train(topic_lines + ["alone"] * 9, arch="svd", dim=6)
    with pytest.raises(QlsError, match="more words than dimensions"):
        qlsets.train(topic_lines, arch="svd")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 0}, "dim must be at least 1"),
        ({"dim": 2.5}, "whole number"),
        ({"window": True}, "whole number"),
        ({"negatives": 10**9}, "at most 1,000"),
        ({"lr": float("nan")}, "lr must be a number"),
        ({"lr": 0}, "above 0"),
        ({"sample": 5}, "below 1"),
        ({"cooccur": 2}, "at least window"),
        ({"arch": "skip-gram"}, "did you mean skipgram"),
        ({"checkpoint": 1}, "must be a path"),
        ({"checkpoint": "run", "arch": "svd"}, "no epochs"),
        ({"init": "model.qlm", "arch": "svd"}, "cannot continue"),
        ({"init": 3}, "a model or a path"),
        ({"init": qlsets.Embedding(["a"], [[1, 2]]), "dim": 100}, "the init model has 2"),
        ({"epoch": 1}, "did you mean epochs"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(QlsError, match=message):
        qlsets.train(["a b"], **options)


@pytest.mark.parametrize("word_count", [5, 300])
def test_balanced_vectors_depend_only_on_the_matrix_product(word_count):
    rng = np.random.default_rng(0)
    inputs, outputs = rng.normal(size=(2, word_count, 8)).astype(np.float32)
    linear_map = np.eye(8, dtype=np.float32) + rng.normal(0, 0.3, (8, 8)).astype(np.float32)
    left, values, right = np.linalg.svd(inputs @ outputs.T)
    rank = min(word_count, 8)
    expected = normalize_rows((left + 0.2 * right.T)[:, :rank] * values[:rank] ** 0.4)
    for pair in (inputs, outputs), (inputs @ linear_map, outputs @ np.linalg.inv(linear_map).T):
        vectors = normalize_rows(balance_vectors(*pair))
        np.testing.assert_allclose(vectors @ vectors.T, expected @ expected.T, atol=1e-3)


def test_a_second_process_compiles_the_kernels_that_training_calls(tmp_path):
    script = """
import qlsets
from qlsets.training.kernels import rows, samplers, sgd
qlsets.train(["a b c"], min_count=1, sample=0)
kernels = sgd.run_sgd_steps, rows.fill_replica, rows.merge_row_range, samplers.drop_false_negatives
print([len(kernel.stats.cache_hits) for kernel in kernels])
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    arguments = ["-m", "qlsets.training.kernels.precompiling", "100", "skipgram", "2"]
    subprocess.run([sys.executable, "-P", *arguments], env=environment, check=True)
    assert subprocess.check_output([sys.executable, "-P", "-c", script], env=environment) == b"[1, 1, 1, 1]\n"
