"""Learning a set from documents and labels, and loading a saved one."""

from pathlib import Path

import numpy as np

from qlsets import loading
from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError
from qlsets.documents.scorers import split_query
from qlsets.embeddings.embedding import Embedding
from qlsets.encoders.protocol import TextEncoder
from qlsets.language.builtins.documents import load_documents
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.columns import Column, Series, align_to_table
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import Docs, Labelled
from qlsets.language.runtime.word_lookup import lookup_list_quietly
from qlsets.sets.expressions import SetTree
from qlsets.tables.table import Table
from qlsets.text.normalization import TokenizerName
lazy from qlsets.documents.learning.learned_set import FeatureSettings
lazy from qlsets.documents.learning.set_file import read_set_file
lazy from qlsets.documents.learning.training_set import TrainingSet


def _load_encoder(source: Embedding | Path | str | None) -> Embedding | None:
    if source is None:
        return None
    encoder = source if isinstance(source, Embedding) else loading.load(source)
    if not isinstance(encoder, TextEncoder):
        hint = 'load one, as in: load minilm = "hf:sentence-transformers/all-MiniLM-L6-v2"'
        raise QlsError("encoder must be an hf: model, which encodes whole texts", hint)
    return encoder


def _convert_labels(labels: Column, docs: Table) -> Floats:
    """Return 1, 0 or NaN for each row of `docs`."""
    expected = "labels must be true and false, or 1 and 0"
    if labels.content_type in ("text", "dates"):
        hint = f'compare it, as in labels=T.{labels.name} == "yes"'
        raise QlsError(f"{expected}, and the column {labels.name} holds {labels.content_type}", hint)
    values = align_to_table(docs, labels, "docs").to_numbers()
    if len(invalid_rows := np.flatnonzero(~np.isnan(values) & (values != 0) & (values != 1))):
        row = invalid_rows[0]
        hint = f"compare it with a number, as in labels=T.{labels.name} > 0"
        raise QlsError(f"{expected}, and row {row + 1:,} of {labels.name} holds {values[row]:g}", hint)
    return values


@builtin('words(learn(<river, bird, tree>, "data/study-letters.csv"), 5)')
def learn(
    context: Context,
    S: Labelled[SetTree],
    docs: Docs,
    *,
    labels: Series | None = None,
    column: str | int | None = None,
    encoder: Embedding | Path | None = None,
    negation: bool = False,
    header: bool | None = None,
    tokenize: TokenizerName | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> SetTree:
    """A set fitted to documents and their labels, starting from S. Labelled texts are cross-validated."""
    split_query(*S)
    settings = FeatureSettings(S.value, lookup_list_quietly, _load_encoder(encoder), tokenize, negation)
    collection = load_documents(context, docs, column, header, encoding, sheet)
    if labels is None:
        return TrainingSet(context, settings, collection, np.arange(0)).fit_set(None)
    values = _convert_labels(labels, collection.metadata if isinstance(docs, Path) else docs)
    return TrainingSet(context, settings, collection, np.flatnonzero(~np.isnan(values))).fit_set(values)


@builtin('score("data/news.csv", load_set("data/nature.qlset"))')
def load_set(context: Context, path: Path, *, encoder: Embedding | Path | None = None) -> SetTree:
    """The learned set in a .qlset file. It needs the model, and any encoder, that it was learned with."""
    return read_set_file(path, context, _load_encoder(encoder), lookup_list_quietly)
