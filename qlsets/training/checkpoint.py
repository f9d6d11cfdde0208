"""The state of a training run, and saving it to a directory so that an interrupted run can resume."""

import json
import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.core.errors import InputFileError, QlsError, emit_warning
from qlsets.io.paths import CHECKPOINT_FILE
from qlsets.io.writing import WriteError, write_atomically
from qlsets.training.corpus import CURRENT_EDITION, Corpus
from qlsets.training.kernels.rows import INPUT, OUTPUT

_FORMAT_VERSION = 2
_ADDED_OPTIONS = {"phrases": False, "lowercase": True, "subwords": False}  # as earlier releases behaved
_SAVE_INTERVAL_FACTOR = 20  # training time per unit of saving time
_RETRY_DELAY = 60  # seconds after a failed save


class TrainingStats(NamedTuple):
    """Totals over a block, a round or an epoch. Checkpoints store the fields in this order."""

    loss: float
    weight: float
    example_count: float
    cooccurring_draw_count: float
    draw_count: float
    word_count: float


@dataclass
class Weights:
    """`rows` interleaves each word's padded input and output vectors. `epoch_stats` has a row per epoch."""

    rows: Floats
    dim: int
    epoch_stats: Floats
    completed_epochs: float = 0

    @property
    def inputs(self) -> Floats:
        return self.rows[INPUT::2, : self.dim]

    @property
    def outputs(self) -> Floats:
        return self.rows[OUTPUT::2, : self.dim]


@contextmanager
def _open_checkpoint(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield the identity (metadata) and the arrays of the checkpoint at `path`."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield dict(json.loads(arrays["identity"].item())), arrays
    except (OSError, EOFError, ValueError, TypeError, LookupError, zipfile.BadZipFile) as error:
        raise InputFileError(f"{path} is damaged", "delete it to train from the start") from error


def read_edition(directory: Path | str | None) -> int:
    """The edition of the encoding that the checkpoint in `directory` needs, or else the current one."""
    if not directory or not os.path.isfile(path := Path(directory, CHECKPOINT_FILE)):  # noqa: PTH113
        return CURRENT_EDITION
    with _open_checkpoint(path) as (identity, _):
        return int(identity.get("edition", 1))


class Checkpoint:
    """A checkpoint `directory`, valid for one `corpus`, `hyperparameters` and digest of initial vectors."""

    def __init__(
        self, directory: Path, corpus: Corpus, hyperparameters: dict[str, Any], initial_digest: str | None
    ) -> None:
        self._path, self._hyperparameters = directory / CHECKPOINT_FILE, hyperparameters
        self._word_count = int(corpus.counts.sum())
        self._identity = {
            "corpus": corpus.compute_digest(),
            "start": initial_digest,
            "edition": corpus.edition,
        }
        self._next_save_time, self._has_warned = 0.0, False
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise QlsError(f"cannot create the checkpoint directory {directory}: {error.strerror}") from error
        with suppress(OSError):
            for temporary_file in directory.glob(f".{CHECKPOINT_FILE}.*.tmp"):
                temporary_file.unlink()

    def restore_weights(self, weights: Weights) -> None:
        """Load the checkpoint into `weights`, if there is one."""
        if not self._path.exists():
            return
        with _open_checkpoint(self._path) as (identity, arrays):
            self._check_identity(identity)
            weights.inputs[:] = arrays["inputs"][:, : weights.dim]
            weights.outputs[:] = arrays["outputs"][:, : weights.dim]
            weights.epoch_stats[:] = arrays["sums"]
            # Format 1 counts blocks of another size, so its progress is derived from the word count.
            words_read = np.sum(TrainingStats(*weights.epoch_stats.T).word_count)
            epochs = words_read / self._word_count if identity["format"] == 1 else arrays["epochs"]
            weights.completed_epochs = float(epochs)

    def _check_identity(self, identity: dict[str, Any]) -> None:
        if identity["format"] > _FORMAT_VERSION:
            self._raise_mismatch("is from a later version of qlsets")
        identity = _ADDED_OPTIONS | identity
        for name, value in self._hyperparameters.items():
            if identity[name] != value:
                self._raise_mismatch(f"has {name}={identity[name]}, not {value}")
        if identity["corpus"] != self._identity["corpus"]:
            self._raise_mismatch("was trained on another corpus")
        if identity.get("start") != self._identity["start"]:
            self._raise_mismatch("was trained with a different init")

    def _raise_mismatch(self, cause: str) -> None:
        hint = "use another checkpoint directory, or delete this one to train from the start"
        raise QlsError(f"the checkpoint in {self._path.parent} {cause}", hint)

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save_time

    def save(self, weights: Weights) -> None:
        """Write `weights`. On failure, warn once and retry later, so that training continues."""
        start_time = time.monotonic()
        identity = json.dumps(self._hyperparameters | self._identity | {"format": _FORMAT_VERSION})
        arrays: dict[str, Any] = {"inputs": weights.inputs, "outputs": weights.outputs}
        arrays |= {"sums": weights.epoch_stats, "epochs": weights.completed_epochs}
        try:
            with write_atomically(self._path, "replace") as file:
                np.savez(file, identity=identity, **arrays)
        except WriteError as error:
            if not self._has_warned:
                emit_warning(f"{error}; training continues, and will retry the save")
            self._next_save_time, self._has_warned = time.monotonic() + _RETRY_DELAY, True
        else:
            self._next_save_time = time.monotonic() + _SAVE_INTERVAL_FACTOR * (time.monotonic() - start_time)
