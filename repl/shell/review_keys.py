"""The keys and the screen that the reviews of words and of documents share."""

import warnings
from abc import ABC, abstractmethod
from typing import NamedTuple

from qlsets.core.errors import QlsWarning

from ..display.text import Line, escape_controls, truncate_text

_RECENT_ANSWER_COUNT, _ANSWER_WIDTH = 5, 70


class _Answer[C](NamedTuple):
    """`verdict` is None for a skip. `is_written` is False if no row was added, so undo removes none."""

    candidate: C
    verdict: bool | None
    is_written: bool


class Review[C](ABC):
    """Offers candidates of type `C`. A subclass calls `update_candidate` at the end of its constructor."""

    key_help = "y accepts, n rejects, s skips, u undoes, q stops"
    # The counts of the answers in the file, which `select_candidate` sets.
    summary = ""

    def __init__(self) -> None:
        self._answers: list[_Answer[C]] = []
        self._candidate: C | None = None

    @abstractmethod
    def select_candidate(self, skipped_candidates: set[C]) -> C | None:
        """Read the answers in the file, and return the next candidate if there is one."""

    @abstractmethod
    def add_verdict(self, candidate: C, verdict: bool) -> bool:
        """Write an answer. Return False if the file already has one for `candidate`."""

    @abstractmethod
    def remove_verdict(self, candidate: C, verdict: bool) -> None: ...

    @abstractmethod
    def format_candidate(self, candidate: C) -> str: ...

    @abstractmethod
    def format_usage(self) -> str:
        """Say how to use the file, and how to resume."""

    def update_candidate(self) -> None:
        skipped_candidates = {answer.candidate for answer in self._answers if answer.verdict is None}
        self._candidate = self.select_candidate(skipped_candidates)

    def handle_key(self, key: str) -> bool:
        """Return False to end the review."""
        key = key.lower()
        if key == "q":
            return False
        undone_candidate = None
        if key == "u" and self._answers:
            answer = self._answers[-1]
            if answer.is_written:
                self.remove_verdict(answer.candidate, bool(answer.verdict))
            undone_candidate = self._answers.pop().candidate
        elif key in ("y", "n", "s") and self._candidate is not None:
            verdict = None if key == "s" else key == "y"
            is_written = verdict is not None and self.add_verdict(self._candidate, verdict)
            self._answers.append(_Answer(self._candidate, verdict, is_written))
        else:
            return True
        with warnings.catch_warnings():
            # Unknown words were reported by the first update.
            warnings.simplefilter("ignore", QlsWarning)
            self.update_candidate()
        self._candidate = undone_candidate or self._candidate
        return True

    def render_lines(self) -> list[Line]:
        labels = {True: ("word", "yes  "), False: ("error", "no   "), None: ("faint", "skip ")}
        answer_lines = []
        for candidate, verdict, is_written in self._answers[-_RECENT_ANSWER_COUNT:]:
            note = "" if is_written or verdict is None else " (not saved: the file already has a verdict)"
            text = truncate_text(escape_controls(self.format_candidate(candidate)), _ANSWER_WIDTH)
            answer_lines.append([labels[verdict], ("faint", text + note)])
        question_line = [("faint", "no candidate is left")]
        if self._candidate is not None:
            question_line = [
                ("hint", "?    "),
                ("strong", escape_controls(self.format_candidate(self._candidate))),
            ]
        return [*answer_lines, question_line, [("faint", f"{self.summary}; {self.key_help}")]]
