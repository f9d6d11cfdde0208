"""Training a model from a corpus."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from qlsets.core.arrays import Floats, compute_norms
from qlsets.core.errors import QlsError, emit_warning, format_count, format_list
from qlsets.embeddings.embedding import Embedding
from qlsets.loading import load
from qlsets.training.checkpoint import Checkpoint, TrainingStats, read_edition
from qlsets.training.corpus import Corpus, CorpusSource, open_corpus
from qlsets.training.kernels.index import index_pairs
from qlsets.training.kernels.precompiling import precompile_kernels
from qlsets.training.options import TrainOptions
from qlsets.training.warm_start import WarmStart
from qlsets.training.word2vec import Word2Vec
lazy from qlsets.training.subwords import fit_subwords
lazy from qlsets.training.svd import factorize_ppmi


def train(source: CorpusSource, options: TrainOptions) -> Embedding:
    """Train on a file, directory, glob or table, or on an iterable of strings or token lists."""
    with open_training_corpus(source, options) as (corpus, options):
        model = train_on_corpus(corpus, options)
        if options.subwords:
            model.subwords = fit_subwords(model, options.thread_count)
        return model


@contextmanager
def open_training_corpus(
    source: CorpusSource, options: TrainOptions, keep_repeats: bool = True
) -> Iterator[tuple[Corpus, TrainOptions]]:
    """The encoded corpus, and the options with `init` loaded."""
    parent = options.init if isinstance(options.init, Embedding | None) else load(options.init)
    options = dataclasses.replace(options, init=parent)
    edition = read_edition(options.checkpoint)
    with (
        _translate_memory_errors(),
        precompile_kernels(options),
        open_corpus(source, options, parent, edition, keep_repeats) as corpus,
    ):
        yield corpus, options


def train_on_corpus(corpus: Corpus, options: TrainOptions) -> Embedding:
    """Train on the `corpus` and `options` that `open_training_corpus` yields."""
    origin = {
        "source": f"trained on {corpus.name}",
        "options": options.hyperparameters,
        "corpus_words": int(corpus.counts.sum()),
    } | ({"tokenizer": corpus.tokenizer} if corpus.tokenizer else {})
    if options.arch == "svd":
        return _train_svd(corpus, options, origin)
    warm_start = WarmStart(options.init, corpus) if isinstance(options.init, Embedding) else None
    initial_vectors = warm_start.create_initial_vectors() if warm_start else None
    word2vec, checkpoint = Word2Vec(corpus, options, initial_vectors), None
    if options.checkpoint:
        initial_digest = initial_vectors.compute_digest() if initial_vectors else None
        checkpoint = Checkpoint(Path(options.checkpoint), corpus, options.hyperparameters, initial_digest)
        checkpoint.restore_weights(word2vec.weights)
    vectors, history = _train_word2vec(word2vec, corpus, options, checkpoint)
    if warm_start:
        return warm_start.build_model(word2vec.weights.inputs, word2vec.weights.outputs, origin | history)
    if corpus.edition == 1:  # qlsets 0.1 started this run, and it did not balance the vectors
        vectors = word2vec.weights.inputs
    return Embedding(corpus.words, vectors, corpus.counts, origin | history)


@contextmanager
def _translate_memory_errors() -> Iterator[None]:
    """Add a hint to a MemoryError from a limit that `require_memory` cannot see, as on address space."""
    try:
        yield
    except MemoryError as error:
        hint = "raise min_count, lower dim, window or cooccur, or use sampler=standard"
        raise QlsError("training ran out of memory", hint) from error


def _train_word2vec(
    word2vec: Word2Vec, corpus: Corpus, options: TrainOptions, checkpoint: Checkpoint | None
) -> tuple[Floats, dict[str, Any]]:
    """Return the trained vectors, and the statistics to record in the model's `origin`."""
    index = None if options.sampler == "standard" else index_pairs(corpus, options)
    vectors = word2vec.run(index, checkpoint)
    stats = TrainingStats(*word2vec.weights.epoch_stats.T)
    if not np.any(stats.example_count):
        raise QlsError(
            f"sample={options.sample:g} left no two words of {corpus.name} on a line", "use sample=0"
        )
    history: dict[str, Any] = {"loss": (stats.loss / np.maximum(1, stats.example_count)).round(4).tolist()}
    if index:
        draw_fraction = np.sum(stats.cooccurring_draw_count) / max(1, np.sum(stats.draw_count))
        history["cooccurring_draws"] = round(float(draw_fraction), 4)
        history["cooccurring_pairs"] = float(f"{index.pair_fraction:.4g}")
    return vectors, history


def _train_svd(corpus: Corpus, options: TrainOptions, origin: dict[str, Any]) -> Embedding:
    vectors = factorize_ppmi(corpus, options)
    # A vector with a smaller norm is rounding error, so its direction is meaningless.
    is_kept = compute_norms(vectors) > 1e-4 * compute_norms(vectors).max()
    if not is_kept.any():
        raise QlsError(f"no two words of {corpus.name} co-occur more often than chance", "use more text")
    words = np.array(corpus.words, object)
    if not is_kept.all():
        dropped_words = words[~is_kept].tolist()
        count_text = format_count(len(dropped_words), "word")
        reason = "whose SVD vector is nearly zero, for lack of co-occurrences"
        emit_warning(f"dropped {count_text} {reason}: {format_list(dropped_words)}")
    return Embedding(words[is_kept].tolist(), vectors[is_kept], corpus.counts[is_kept], origin)
