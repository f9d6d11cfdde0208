"""The current model's metadata, its evaluation on test sets, and analyses that train models."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qlsets.analysis.similarity.pairs import SimilarityMethod
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import Docs
from qlsets.tables.table import Row, Table
from qlsets.text.normalization import TokenizerName
from qlsets.training.options import TrainOptions
from qlsets.version import VERSION
lazy from qlsets.analysis.change import find_changed_words
lazy from qlsets.analysis.evaluation.metrics import evaluate_model
lazy from qlsets.analysis.evaluation.stability import measure_stability


def _flatten_metadata(metadata: dict[str, Any], prefix: str = "") -> Iterator[Row]:
    for key, value in metadata.items():
        if isinstance(value, dict):
            yield from _flatten_metadata(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            items = (f"{item:.4g}" if isinstance(item, float) else str(item) for item in value)
            yield prefix + key, ", ".join(items)
        elif value is not None:
            yield prefix + key, value


@builtin("info()")
def info(context: Context) -> Table:
    """The version of qlsets, the current model's origin and hash, and the current angle."""
    model = context.model
    metadata = {
        "version": VERSION,
        "words": len(model),
        "dimensions": model.dim,
        "angle": context.angle,
        "auto angle": model.angle,
        "frequencies": model.frequency.source,
        "hash": model.digest,
    }
    rows = [*_flatten_metadata(metadata), *_flatten_metadata(model.origin)]
    return Table.from_rows(("name", "value"), rows)


@builtin('evaluate("data/pairs.csv")')
def evaluate(
    context: Context,
    path: Path,
    method: SimilarityMethod = "subspace",
    tokenize: TokenizerName | None = None,
    *,
    column: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Table:
    """The current model on a file, directory or glob of word pairs, sentence pairs or analogies."""
    angle = context.angle if method == "jaccard" else None
    return evaluate_model(context.model, path, method, tokenize, encoding, column, angle, header)


@builtin('stability("data/river.txt", pairs="data/pairs.csv", runs=5, dim=10, min_count=1)')
def stability(_: Context, corpus: Path, pairs: Path, runs: int = 10, *, options: TrainOptions) -> Table:
    """For each sampler, how much the pairs' cosines vary between runs. It takes the options of `train`."""
    return measure_stability(corpus, pairs, runs, options)


@builtin('changed("data/river.txt", "data/town.txt", 3, dim=10, min_count=2)')
def changed(_: Context, old: Docs, new: Docs, n: int = 20, runs: int = 5, *, options: TrainOptions) -> Table:
    """The words whose use differs most between two corpora. It takes the options of `train`."""
    return find_changed_words(old, new, n, runs, options)
