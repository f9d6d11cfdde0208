"""The Python entry point for training. The trainer is imported on first use."""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from qlsets.core.progress import ProgressCallback, route_progress
from qlsets.embeddings.embedding import Embedding
from qlsets.training.options import TrainOptions
lazy from qlsets.training import trainer


@dataclass(frozen=True, kw_only=True)
class _TrainParameters(TrainOptions):
    """The parameters of `train`."""

    corpus: str | os.PathLike[str] | Iterable[Any] = field(kw_only=False)
    progress: ProgressCallback | None = None


def _copy_signature[**P](
    source: Callable[P, object],
) -> Callable[[Callable[..., Embedding]], Callable[P, Embedding]]:
    """A decorator that applies the signature of `source`, for type checkers, editors and `help`."""

    def set_signature(function: Any) -> Any:
        function.__signature__ = inspect.signature(source).replace(return_annotation=Embedding)
        return function

    return set_signature


@_copy_signature(_TrainParameters)
def train(corpus: Any, *, progress: ProgressCallback | None = None, **options: Any) -> Embedding:
    """Train word vectors on `corpus`, and return the model.

    Args:
        corpus: A file, directory or glob; a table; or an iterable of strings or of token lists.
        progress: A function that is called with each `Progress` report.
        **options: The options of the `train` statement, such as `dim`, `epochs` and `init`.

    Raises:
        InputFileError: A corpus file or the checkpoint is missing, unreadable or malformed.
        QlsError: An option is invalid, the corpus is too small, memory is short, or training diverges.
    """
    with route_progress(progress):
        return trainer.train(corpus, TrainOptions.from_arguments(**options))
