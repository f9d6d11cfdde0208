"""`:review` of words: growing a lexicon by accepting or rejecting one candidate at a time."""

from pathlib import Path
from typing import override

from qlsets.core.errors import InputFileError, format_count
from qlsets.io.writing import lock_for_update
from qlsets.lexicons.list_layouts import normalize_entry
from qlsets.lexicons.word_lists import read_words
from qlsets.session.session import Session

from .review_file import ReviewFile
from .review_keys import Review

USAGE = 'for example: :review Money to "money.csv"'
_COLUMNS = ("word", "rejected")


class WordReview(Review[str]):
    """Accepted words are the file's column `word`, so `read` returns the lexicon."""

    def __init__(self, session: Session, seed_set: object, path: Path) -> None:
        super().__init__()
        self._file = ReviewFile(
            path, _COLUMNS, f'to start from its words: :review read("{path}") to "new.csv"'
        )
        # A word list is written to the file, which is then enough to resume. Any other set stays an operand.
        seed_words = getattr(seed_set, "words", None)
        self._bindings = {} if seed_set is None or seed_words is not None else {"Start": seed_set}
        # This has the degrees of Start, and `expand` also trains on the accepted words.
        expression = "Start | (Accepted & <>)" if self._bindings else "Accepted"
        self._query = session.compile(f"expand({expression}, n, rejected=Rejected)")
        if seed_words:
            self._add_words(list(seed_words), is_accepted=True)
        elif seed_set is None and not any(self._read_verdicts()):
            raise InputFileError(f"there is no review in {path} to resume", USAGE)
        self.update_candidate()

    def _read_verdicts(self) -> tuple[list[str], list[str]]:
        """The accepted words and the rejected words."""
        if not self._file.read_rows():
            return [], []
        return read_words(self._file.path, "word"), read_words(self._file.path, "rejected")

    def _add_words(self, words: list[str], is_accepted: bool) -> bool:
        """Append a row for each of `words` that has no verdict in the file. Return whether there was any."""
        with lock_for_update(self._file.path):
            existing_words = {word for column in self._read_verdicts() for word in column}
            if new_words := [word for word in words if normalize_entry(word) not in existing_words]:
                self._file.append_rows([[word, ""] if is_accepted else ["", word] for word in new_words])
        return bool(new_words)

    @override
    def select_candidate(self, skipped_candidates: set[str]) -> str | None:
        accepted_words, rejected_words = self._read_verdicts()
        self.summary = (
            f"{format_count(len(accepted_words), 'word')} accepted and {len(rejected_words):,} rejected"
        )
        ranking = self._query(
            Accepted=accepted_words, Rejected=rejected_words, n=len(skipped_candidates) + 1, **self._bindings
        )
        return next((word for word in ranking["word"] if word not in skipped_candidates), None)

    @override
    def add_verdict(self, candidate: str, verdict: bool) -> bool:
        return self._add_words([candidate], verdict)

    @override
    def remove_verdict(self, candidate: str, verdict: bool) -> None:
        index = 0 if verdict else 1

        def clear_cell(cells: list[str]) -> list[str]:
            is_match = normalize_entry(cells[index]) == normalize_entry(candidate)
            return [*cells[:index], "", *cells[index + 1 :]] if is_match else cells

        with lock_for_update(self._file.path):
            self._file.edit_rows(clear_cell)

    @override
    def format_candidate(self, candidate: str) -> str:
        return candidate

    @override
    def format_usage(self) -> str:
        return f'read("{self._file.path}") is the list, and :review "{self._file.path}" resumes'
