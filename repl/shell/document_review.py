"""`:review` of documents: labelling those that a learned set is least certain of, and a random sample."""

import unicodedata
from pathlib import Path
from typing import Literal, NamedTuple, override

import numpy as np

from qlsets.core.arrays import Bools, Floats
from qlsets.core.errors import InputFileError, QlsError, format_count
from qlsets.documents.collection import DocumentCollection
from qlsets.documents.learning.learned_set import FeatureSettings
from qlsets.documents.learning.training_set import TrainingSet, shuffle_rows
from qlsets.documents.scorers import split_query
from qlsets.io.writing import lock_for_update
from qlsets.language.runtime.python_sets import SessionSet
from qlsets.language.runtime.word_lookup import lookup_list_quietly
from qlsets.tables.cell_values import format_cell_text

from ..display.text import escape_controls
from .review_file import ReviewFile
from .review_keys import Review

_COLUMNS = ("row", "label", "sampling", "excerpt")
_LABELS = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}
# One label in this many is drawn at random.
_RANDOM_INTERVAL = 5
_EXCERPT_LENGTH, _MAX_SHOWN_LENGTH = 100, 1200


class _Candidate(NamedTuple):
    row_index: int
    sampling: Literal["random", "uncertainty"]


def _list_row_keys(docs: DocumentCollection) -> list[str]:
    """Return each document's value for `join(..., on=row)`: its cell of `row`, or else its row number."""
    name = next((name for name in docs.metadata.columns if name.lower() == "row"), None)
    keys = list(map(format_cell_text, docs.metadata[name] if name else range(1, len(docs) + 1)))
    if len(set(keys) - {""}) < len(keys):
        raise QlsError(
            f"the documents' column {name} has a repeated or empty value, so it cannot identify them"
        )
    return keys


def _keep_letters(text: str) -> str:
    """A spreadsheet may change an excerpt's spaces, quotes and digits."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", text))).casefold()


class DocumentReview(Review[_Candidate]):
    """The rows marked `random` are a prefix of a fixed shuffle of the documents, apart from skipped ones."""

    def __init__(self, seed_set: SessionSet, docs: DocumentCollection, path: Path) -> None:
        super().__init__()
        split_query("the set", seed_set.tree)
        self._file = ReviewFile(path, _COLUMNS, "name a new file for the labels")
        self._texts, self._keys = docs.texts, _list_row_keys(docs)
        self._indices = {key: index for index, key in enumerate(self._keys)}
        self._verified_excerpts: set[tuple[int, str]] = set()
        labelled_rows = np.flatnonzero(~np.isnan(self._read_labels()[0]))
        settings = FeatureSettings(seed_set.tree, lookup_list_quietly)
        self._training_set = TrainingSet(seed_set.context, settings, docs, labelled_rows)
        self._random_ranks = np.argsort(shuffle_rows(len(docs)))
        self._set_random_only(False)

    def _set_random_only(self, is_random_only: bool) -> None:
        self._is_random_only = is_random_only
        toggle_help = "r mixes in uncertain ones" if is_random_only else "r draws only at random"
        self.key_help = f"y yes, n no, s skips, u undoes, {toggle_help}, q stops"
        self.update_candidate()

    def _load_text(self, row_index: int) -> str:
        return " ".join(self._texts[row_index]["text"].split())

    def _make_excerpt(self, row_index: int) -> str:
        return escape_controls(self._load_text(row_index)[:_EXCERPT_LENGTH]).strip()

    def _read_labels(self) -> tuple[Floats, Bools]:
        """Return each document's label or NaN, and whether it was drawn at random."""
        labels, is_random = np.full(len(self._keys), np.nan), np.zeros(len(self._keys), bool)
        for line_number, (key, label, sampling, excerpt, *_) in self._file.read_rows().items():
            location = f"{self._file.path}, line {line_number}"
            if not label:
                continue
            if label.lower() not in _LABELS:
                raise InputFileError(f"{location}: a label must be 1, 0 or empty, not {label:.40}")
            if sampling not in ("random", "uncertainty", ""):
                raise InputFileError(
                    f"{location}: sampling must be random, uncertainty or empty, not {sampling:.40}"
                )
            index = self._indices.get(key, -1)
            if (index, excerpt) not in self._verified_excerpts:
                if index < 0 or _keep_letters(excerpt) not in ("", _keep_letters(self._make_excerpt(index))):
                    hint = "review its own documents in their original order, or name a new file"
                    raise InputFileError(
                        f"{location}: these documents have no row {key:.40} with that text", hint
                    )
                self._verified_excerpts.add((index, excerpt))
            if not np.isnan(labels[index]):
                raise InputFileError(f"{location}: row {key} already has a label", "delete one of them")
            labels[index], is_random[index] = _LABELS[label.lower()], sampling == "random"
        return labels, is_random

    @override
    def select_candidate(self, skipped_candidates: set[_Candidate]) -> _Candidate | None:
        labels, is_random = self._read_labels()
        label_count, random_count = int(np.count_nonzero(~np.isnan(labels))), int(is_random.sum())
        self.summary = (
            f"{format_count(label_count, 'label')}, {np.nansum(labels):,.0f} yes, {random_count:,} random"
        )
        rows, fingerprints = self._training_set.rows, self._training_set.fingerprints
        is_open = np.isnan(labels[rows]) & ~np.isin(rows, [index for index, _ in skipped_candidates])
        if not is_open.any():
            return None
        # A duplicate of an answered text is uninformative, but a random sample must be able to include it.
        is_new = ~np.isin(fingerprints, fingerprints[~is_open])
        if self._is_random_only or random_count * _RANDOM_INTERVAL <= label_count or not is_new.any():
            return _Candidate(int(rows[is_open][self._random_ranks[rows[is_open]].argmin()]), "random")
        certainties = np.abs(self._training_set.predict_log_odds(labels))
        return _Candidate(int(rows[is_new][certainties[is_new].argmin()]), "uncertainty")

    @override
    def add_verdict(self, candidate: _Candidate, verdict: bool) -> bool:
        index, sampling = candidate
        key = self._keys[index]

        def update_row(cells: list[str]) -> list[str]:
            if not cells[1]:
                return [] if cells[0] == key else cells
            # The draw passed over this row only because it had a label, so it belongs to the sample.
            is_drawn = self._random_ranks[self._indices[cells[0]]] < self._random_ranks[index]
            return [*cells[:2], "random", *cells[3:]] if sampling == "random" and is_drawn else cells

        with lock_for_update(self._file.path):
            if not np.isnan(self._read_labels()[0][index]):
                return False
            self._file.edit_rows(update_row)
            self._file.append_rows([[key, str(int(verdict)), sampling, self._make_excerpt(index)]])
        return True

    @override
    def remove_verdict(self, candidate: _Candidate, verdict: bool) -> None:
        with lock_for_update(self._file.path):
            self._file.edit_rows(lambda cells: [] if cells[0] == self._keys[candidate.row_index] else cells)

    @override
    def handle_key(self, key: str) -> bool:
        if key.lower() == "r":
            self._set_random_only(not self._is_random_only)
        return super().handle_key(key)

    @override
    def format_candidate(self, candidate: _Candidate) -> str:
        text = self._load_text(candidate.row_index)
        if (hidden_count := len(text) - _MAX_SHOWN_LENGTH) <= 0:
            return text
        remainder = format_count(hidden_count, "more character")
        return f"{text[:_MAX_SHOWN_LENGTH]}… ({remainder} in row {self._keys[candidate.row_index]})"

    @override
    def format_usage(self) -> str:
        return f'join(T, table("{self._file.path}"), on=row) adds them to a table; the same command resumes'
