"""Skip-gram and CBOW with negative sampling, with the same result on any number of threads.

Training runs in rounds. The blocks of a round are trained in parallel, each on a private replica of the rows
that it needs, and their updates are merged in a fixed order. So no thread sees another's writes, as it would
under word2vec's Hogwild, and the sizes of blocks and rounds depend only on the corpus and options.

Each block is subsampled, split into windows, batched into steps, filtered by the sampler, and trained by SGD.
The sampler is the only stage that differs between true negatives and word2vec's negatives.
"""

import hashlib
import math
import time
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats, allocate_aligned, compute_norms
from qlsets.core.errors import QlsError
from qlsets.core.memory import require_memory
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import run_parallel
from qlsets.embeddings.storage import compute_checked_norms
from qlsets.training.balancing import balance_vectors
from qlsets.training.checkpoint import Checkpoint, TrainingStats, Weights
from qlsets.training.corpus import Corpus
from qlsets.training.kernels.index import CooccurrenceIndex
from qlsets.training.kernels.rounds import BlockSettings, RoundBatch, Workspace, run_rounds
from qlsets.training.kernels.rows import LINE_FLOATS, Replicas, allocate_rows
from qlsets.training.kernels.samplers import FilterBuffers
from qlsets.training.kernels.sgd import allocate_scratch, create_step_shape
from qlsets.training.kernels.steps import (
    NOISE_COUNT,
    PROBABILITY_SCALE,
    ContextWindows,
    SgdSteps,
    compute_keep_probabilities,
    compute_noise_probabilities,
    get_positive_count,
)
from qlsets.training.options import TrainOptions
from qlsets.training.schedule import iter_batches, plan_rounds

_MERGE_JOBS_PER_THREAD = 4  # several, so that uneven jobs balance
_BATCH_SIZE = 6  # examples that share one draw of noise; an even number
_REPORT_INTERVAL = 0.1  # seconds
# Zero vectors have a loss of log 2 per unit of weight. A final loss well above that means divergence.
_MAX_FINAL_LOSS = 1.5 * math.log(2)


class InitialVectors(NamedTuple):
    """The initial vectors, one row per corpus word. An input row of NaN is initialized randomly."""

    inputs: Floats
    outputs: Floats

    def compute_max_score(self) -> float:
        return float(np.nanmax(compute_norms(self.inputs)) * compute_norms(self.outputs).max())

    def compute_digest(self) -> str:
        return hashlib.sha256(b"".join(matrix.tobytes() for matrix in self)).hexdigest()


class Word2Vec:
    """One training run."""

    def __init__(
        self, corpus: Corpus, options: TrainOptions, initial_vectors: InitialVectors | None = None
    ) -> None:
        self._corpus, self._options = corpus, options
        self._is_cbow = options.arch == "cbow"
        self._batch_size = 1 if options.sampler == "strict" else _BATCH_SIZE
        self._max_window_size = 2 * options.window if self._is_cbow else get_positive_count(options)
        self._plan = plan = plan_rounds(corpus.size, options)
        keep_probabilities = np.append(compute_keep_probabilities(corpus.counts, options.sample), 1)
        self._keep_thresholds = (keep_probabilities * PROBABILITY_SCALE).astype(np.uint32)
        self._noise_cdf = np.cumsum(compute_noise_probabilities(corpus.counts))
        word_count = len(corpus.words)
        self._replica_size = min(
            2 * word_count, 2 * (plan.block_size + 2 * plan.margin) + plan.noise_pool_size
        )
        row_count = 3 * word_count + plan.replica_count * self._replica_size
        required_bytes = 4 * (options.dimensions + LINE_FLOATS) * row_count
        require_memory(required_bytes, "the vectors", "raise min_count, or lower dim")
        self.weights = self._initialize_weights(initial_vectors)
        # Initial vectors may start with a loss as large as their scores, which a short corpus cannot reduce.
        self._max_loss = _MAX_FINAL_LOSS + (initial_vectors.compute_max_score() if initial_vectors else 0)

    def _initialize_weights(self, initial_vectors: InitialVectors | None) -> Weights:
        word_count, dim = len(self._corpus.words), self._options.dimensions
        epoch_stats = np.zeros((self._options.epochs, len(TrainingStats._fields)))
        weights = Weights(allocate_rows(2 * word_count, dim), dim, epoch_stats)
        random_values = np.random.default_rng(self._options.seed).random((word_count, dim), np.float32)
        random_values -= 0.5
        np.multiply(random_values, 2 / dim, out=weights.inputs)
        if initial_vectors:
            np.copyto(weights.inputs, initial_vectors.inputs, where=~np.isnan(initial_vectors.inputs))
            weights.outputs[:] = initial_vectors.outputs
        return weights

    def _allocate_workspace(self) -> Workspace:
        options, word_count, width = self._options, len(self._corpus.words), max(2, self._batch_size)
        example_count = self._plan.block_size * -(-2 * options.window // self._max_window_size)
        step_count = math.ceil(example_count / self._batch_size) * math.ceil(options.negatives / NOISE_COUNT)
        steps = SgdSteps.allocate(step_count, width)
        return Workspace(
            ContextWindows.allocate(example_count, self._max_window_size),
            steps,
            FilterBuffers.allocate(steps),
            np.zeros(self._plan.noise_pool_size, np.uint32),
            np.zeros(2 * word_count // 64 + 1, np.int64),
            np.zeros((word_count, 2), np.uint32),
            allocate_aligned((2, self._plan.replica_count), np.int64),
            allocate_scratch(options.dimensions, width),
        )

    def run(self, index: CooccurrenceIndex | None, checkpoint: Checkpoint | None = None) -> Floats:
        """Train all epochs, and return the word vectors. `index` is None for the standard sampler."""
        self._run_rounds(index, checkpoint)
        inputs, outputs = self.weights.inputs, self.weights.outputs
        return inputs if self._is_cbow else balance_vectors(inputs, outputs)

    def _run_rounds(self, index: CooccurrenceIndex | None, checkpoint: Checkpoint | None) -> None:
        options, weights, plan = self._options, self.weights, self._plan
        workspaces = [self._allocate_workspace() for _ in range(plan.thread_count)]
        replicas = Replicas.allocate(plan.replica_count, self._replica_size, options.dimensions)
        reporter = _TrainingReporter(options.epochs, int(self._corpus.counts.sum()), weights.epoch_stats)
        settings = BlockSettings(
            self._keep_thresholds,
            self._noise_cdf,
            index or CooccurrenceIndex.create_empty(),
            options.window,
            self._max_window_size,
            options.negatives,
            self._batch_size,
            _MERGE_JOBS_PER_THREAD * plan.thread_count,
        )
        shape = create_step_shape(weights.rows, self._is_cbow, get_positive_count(options))
        is_strict = options.sampler == "strict"
        total_rounds = options.epochs * plan.round_count
        # The progress in an earlier release's checkpoint may fall inside a round, which is then repeated.
        first_round = math.floor(round(weights.completed_epochs * plan.round_count, 3))
        batches = iter_batches(self._corpus, options, plan, first_round)
        pending_batches = [next(batches, None)]

        def run_job(batch: RoundBatch, thread_index: int, job: int) -> None:
            if not job:  # one thread reads ahead, and joins the others late
                pending_batches.append(next(batches, None))
                return
            workspace = workspaces[thread_index]
            queue = np.empty((3, workspace.steps.noise.size), np.uint32) if is_strict else None
            run_rounds(batch, settings, weights.rows, replicas, workspace, shape, queue)

        while pending_batch := pending_batches.pop():
            round_index, batch = pending_batch
            epoch = (round_index - 1) // plan.round_count
            run_parallel(range(1 + plan.thread_count), partial(run_job, batch), plan.thread_count)
            # `cumsum` adds in order, so the totals do not depend on the size of a batch.
            weights.epoch_stats[epoch] = np.vstack([weights.epoch_stats[epoch], batch.stats]).cumsum(0)[-1]
            weights.completed_epochs = round_index / plan.round_count
            stats = TrainingStats(*weights.epoch_stats[epoch].tolist())
            is_finished = round_index == total_rounds
            reporter.report_round(epoch, stats, is_epoch_end=round_index % plan.round_count == 0)
            if is_finished or not math.isfinite(stats.loss) or (checkpoint and checkpoint.is_due()):
                self._check_divergence(stats, is_finished)
                if checkpoint:
                    checkpoint.save(weights)

    def _check_divergence(self, stats: TrainingStats, is_finished: bool) -> None:
        is_loss_too_high = is_finished and stats.loss > self._max_loss * stats.weight
        is_finite = math.isfinite(stats.loss) and compute_checked_norms(self.weights.inputs)[1].all()
        if is_loss_too_high or not is_finite:
            hint = "lower lr; the default is 0.025"
            raise QlsError(f"training diverged with lr={self._options.lr:g}", hint)


class _TrainingReporter:
    """Reports the progress of training, at most once per `_REPORT_INTERVAL` and at the end of each epoch."""

    def __init__(self, epochs: int, word_count: int, epoch_stats: Floats) -> None:
        self._epochs, self._word_count, self._next_report_time = epochs, word_count, 0.0
        self._start_time = time.perf_counter()
        self._resumed_word_count = sum(TrainingStats(*row).word_count for row in epoch_stats)

    def report_round(self, epoch: int, stats: TrainingStats, is_epoch_end: bool) -> None:
        now = time.perf_counter()
        if now < self._next_report_time and not is_epoch_end:
            return
        self._next_report_time, total = now + _REPORT_INTERVAL, self._epochs * self._word_count
        epoch_word_count = self._word_count if is_epoch_end else min(stats.word_count, self._word_count)
        done = epoch * self._word_count + epoch_word_count
        detail = f"epoch {epoch + 1} of {self._epochs}"
        if done > self._resumed_word_count and stats.example_count:
            speed = (done - self._resumed_word_count) / (now - self._start_time)
            time_left = timedelta(seconds=round((total - done) / speed))
            detail += f", {speed:,.0f} words/s, loss {stats.loss / stats.example_count:.3f}, {time_left} left"
        report_progress(Progress("training", done, total, detail))
