"""The degrees of words in a set: calibrated degrees in a fuzzy set, or the cosine with a subspace."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats, Ints, iter_blocks, normalize_rows
from qlsets.embeddings import search
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.encoders.protocol import TextEncoder
from qlsets.sets import fuzzy_logic, subspace_search
from qlsets.sets.bases import TOLERANCE
from qlsets.sets.expressions import SetTree, WordSequence
from qlsets.sets.formula import SetFormula
from qlsets.sets.inflections import select_distinct_forms
from qlsets.sets.list_scorer import WordScorer
from qlsets.sets.subspace import Subspace

# The maximum rounding error of log-odds that are computed in float32.
_FLOAT32_ERROR = 1e-3
# The quantized index is scanned once for each list. For more lists, one scan of the vectors is faster.
_MAX_INDEX_SCANS = 16
# The number of highest bounds that are replaced by exact scores, in a set that subtracts a list.
_RESCORED_ROW_COUNT = 512
_RANKED_PER_DISTINCT_WORD = 4
# `compute_word_degree` scores and caches a whole page of rows after this many requests for rows of that
# page, which together cost about as much as the page does.
_PAGE_SIZE, _MIN_PAGE_REQUESTS = 1024, 12


class TopWords(NamedTuple):
    """The highest-ranked words of a set, in descending order of degree."""

    # The words whose degree reaches the set's threshold, their degrees and, if requested, their percentiles.
    words: list[str]
    degrees: Floats
    percentiles: Floats | None
    # The rest of the top `n`: the words below the threshold, with their degrees.
    near_misses: list[tuple[str, float]]


class Membership(ABC):
    """Words are ranked by *scores*, which increase with the degree and still differ where that reaches 1."""

    # The minimum degree of a word that belongs to the set.
    threshold: float

    def __init__(self, model: Embedding, dim: int) -> None:
        self.model, self.dim = model, dim

    @abstractmethod
    def score_vectors(self, vectors: Floats, rows: Ints) -> Floats:
        """Score raw `vectors` in float64. `rows` holds each one's vocabulary row, or -1 if it has none."""

    @abstractmethod
    def score_rows(self, rows: Ints) -> Floats:
        """Score vocabulary rows in float32."""

    @abstractmethod
    def compute_score_bounds(self) -> Floats:
        """Return an upper bound on the score of each vocabulary word."""

    @abstractmethod
    def convert_to_degrees(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def compute_word_degree(self, vector: Floats, row: int) -> float:
        """Return the degree of one nonzero float64 `vector`, whose vocabulary `row` may be -1."""

    def compute_vector_degrees(self, vectors: Floats, rows: Ints) -> Floats:
        """Return the degrees of raw `vectors`. A vector of NaN, for a missing word, gives NaN."""
        is_known = ~np.isnan(vectors[:, 0])
        degrees = np.full(len(vectors), np.nan)
        degrees[is_known] = self.convert_to_degrees(self.score_vectors(vectors[is_known], rows[is_known]))
        return degrees

    def compute_row_degrees(self, rows: Ints) -> Floats:
        """Return the degrees of vocabulary rows, accurate to about five decimals."""
        return self.convert_to_degrees(self.score_rows(rows).astype(np.float64))

    def compute_degree_bounds(self) -> Floats:
        """Return an upper bound on the degree of each vocabulary word."""
        return self.convert_to_degrees(self.compute_score_bounds()) + np.float32(TOLERANCE)

    def find_top_rows(
        self, n: int, exclude: search.RowIndices = (), among: Ints | None = None, upper: Floats | None = None
    ) -> search.Ranking:
        """Return the `n` highest-scoring rows of `among` (default: the vocabulary) and their degrees.

        `upper` is the result of `compute_score_bounds`, if the caller already has it.
        """
        upper = self.compute_score_bounds() if upper is None and among is None else upper
        with search.limit_blas_between_scans(self.model):
            if among is None:
                assert upper is not None
                among = search.select_candidates(self.model, upper, self.score_vectors, n, exclude)
            rows, scores = search.rank_candidates(self.model, among, self.score_vectors, n, exclude)
        return rows, self.convert_to_degrees(scores)

    def rank_words(
        self,
        n: int,
        exclude_words: Sequence[str],
        candidates: TokenVectors | None,
        bounds: Floats | None = None,
    ) -> tuple[list[str], Floats]:
        """Return the top `n` of `candidates` (None for the vocabulary), and their degrees."""
        if candidates is None:
            exclude_rows = self.model.words.find_all(exclude_words)
            rows, degrees = self.find_top_rows(n, exclude_rows[exclude_rows >= 0], upper=bounds)
            return [self.model.words[row] for row in rows.tolist()], degrees
        exclude_keys = {*exclude_words, *self.model.words.find_all(exclude_words).tolist()}
        candidates = candidates.take(
            [index for index, key in enumerate(candidates.entry_keys) if key not in exclude_keys]
        )
        scores = self.score_vectors(candidates.vectors, candidates.rows)
        indices = search.select_top(scores, n)
        return [candidates.words[index] for index in indices], self.convert_to_degrees(scores[indices])

    def find_top_words(
        self,
        n: int,
        exclude_words: Sequence[str] = (),
        candidates: TokenVectors | None = None,
        *,
        with_forms: bool = True,
        with_percentiles: bool = False,
    ) -> TopWords:
        """Return the `n` highest-ranked words, split at the threshold.

        Args:
            n: The maximum number of words.
            exclude_words: Words to skip, usually the seed words. Unknown ones are ignored.
            candidates: The distinct entries to rank; None for the whole vocabulary.
            with_forms: If false, skip each inflection of a higher-ranked word or of `exclude_words`.
            with_percentiles: Whether to compute `percentiles`, which scores the frequent words too.
        """
        score_bounds = None
        if candidates is None:
            score_bounds = self.compute_score_bounds()
            # Every word has degree 0 in the empty subspace, so a ranking would only list the first rows.
            if isinstance(self, SubspaceMembership) and not self.subspace.dim:
                n = 0
        ranked_count = n if with_forms else _RANKED_PER_DISTINCT_WORD * n
        while True:
            words, degrees = self.rank_words(ranked_count, exclude_words, candidates, score_bounds)
            if with_forms or not words:
                break
            is_exhausted = len(words) < ranked_count or degrees[-1] < self.threshold
            indices = select_distinct_forms(self.model, words, exclude_words)[:n]
            words, degrees = [words[index] for index in indices], degrees[indices]
            if len(words) == n or is_exhausted:
                break
            ranked_count *= _RANKED_PER_DISTINCT_WORD
        member_count = np.count_nonzero(degrees >= self.threshold)
        return TopWords(
            words[:member_count],
            degrees[:member_count],
            self.compute_percentiles(degrees[:member_count], score_bounds) if with_percentiles else None,
            list(zip(words[member_count:], degrees[member_count:].tolist(), strict=True)),
        )

    def compute_percentiles(self, degrees: Floats, score_bounds: Floats | None = None) -> Floats:
        """Return, for each of `degrees`, the fraction of the frequent words whose degree is lower.

        With `score_bounds`, words that are certain to be lower than all of `degrees` are not scored.
        """
        frequent_rows = scored_rows = self.model.frequent_rows
        if score_bounds is not None:
            degree_bounds = self.convert_to_degrees(score_bounds[frequent_rows])
            scored_rows = frequent_rows[degree_bounds >= degrees.min(initial=1) - 2 * TOLERANCE]
        with search.limit_blas_between_scans(self.model):
            lower_counts = np.searchsorted(
                np.sort(self.compute_row_degrees(scored_rows)), degrees - TOLERANCE
            )
        lower_counts += len(frequent_rows) - len(scored_rows)
        return np.where(np.isnan(degrees), np.nan, lower_counts / len(frequent_rows))


class FuzzyMembership(Membership):
    """A set of word lists and operators. Its scores are log-odds. `list_scorers` omits empty lists."""

    threshold = 0.5

    def __init__(
        self, model: Embedding, tree: SetTree, list_scorers: Mapping[WordSequence, WordScorer]
    ) -> None:
        super().__init__(model, model.dim)
        self.tree, self.list_scorers = tree, list_scorers
        with search.limit_blas_between_scans(model) if len(list_scorers) > 1 else nullcontext():
            self._formula = SetFormula(model, tree, list_scorers)
        self._page_degrees: dict[int, list[float]] = {}
        self._page_requests: Counter[int] = Counter()

    def score_vectors(self, vectors: Floats, rows: Ints) -> Floats:
        scores = np.empty(len(rows))
        for block in iter_blocks(len(rows), self.dim + len(self.list_scorers)):
            unit_vectors = normalize_rows(vectors[block].astype(np.float64, copy=False))
            scores[block] = self._formula.compute_log_odds(
                len(unit_vectors),
                lambda scorer: scorer.compute_vector_log_odds(unit_vectors, rows[block]),  # noqa: B023
            )
        return scores

    def score_rows(self, rows: Ints) -> Floats:
        scores = np.empty(len(rows), np.float32)
        for block, vectors, factors in search.iter_row_blocks(self.model, rows, len(self.list_scorers)):
            scores[block] = self._score_block(vectors, factors, rows[block])
        return scores

    def _score_block(self, vectors: Floats, inverse_norms: Floats, rows: Ints) -> Floats:
        def score_list(scorer: WordScorer) -> Floats:
            return scorer.compute_log_odds(scorer.soft_subspace.compute_scores(vectors, inverse_norms), rows)

        return self._formula.compute_log_odds(len(vectors), score_list)

    def compute_score_bounds(self) -> Floats:
        formula = self._formula
        # A list that is both positive and negative would need an upper and a lower bound.
        has_mixed_list = not formula.positive_lists.isdisjoint(formula.negative_lists)
        can_use_index = len(self.list_scorers) <= _MAX_INDEX_SCANS and not has_mixed_list
        if not can_use_index or not (index := search.get_quantized_index(self.model)):
            return self.score_rows(np.arange(len(self.model))) + np.float32(_FLOAT32_ERROR)
        signs = formula.get_scorer_signs()
        # Instead of scanning for the subtracted lists, rescore the few rows in which they matter.
        skips_subtracted = bool(formula.negative_lists) and not formula.is_unbounded

        def compute_bounds(scorer: WordScorer) -> Floats:
            if skips_subtracted and signs[scorer] < 0:
                return np.full(len(self.model), -np.inf, np.float32)
            return scorer.compute_log_odds(index.compute_soft_bounds(scorer.soft_subspace, signs[scorer]))

        bounds = formula.compute_log_odds(len(self.model), compute_bounds)
        if skips_subtracted:
            rows = search.select_top(bounds, _RESCORED_ROW_COUNT)
            with search.limit_blas_between_scans(self.model):
                bounds[rows] = self.score_rows(rows) + np.float32(_FLOAT32_ERROR)
        return bounds

    def convert_to_degrees(self, scores: Floats) -> Floats:
        return fuzzy_logic.from_log_odds(scores)

    def compute_word_degree(self, vector: Floats, row: int) -> float:
        page = row // _PAGE_SIZE
        if page not in self._page_degrees:
            self._page_requests[page] += 1
            if (
                row < 0
                or self._page_requests[page] < _MIN_PAGE_REQUESTS
                or isinstance(self.model, TextEncoder)
            ):
                return float(self.convert_to_degrees(self.score_vectors(vector[None], np.array([row])))[0])
            rows = np.arange(page * _PAGE_SIZE, min((page + 1) * _PAGE_SIZE, len(self.model)))
            scores = self.score_vectors(self.model.vectors(rows), rows)
            self._page_degrees[page] = self.convert_to_degrees(scores).tolist()
        return self._page_degrees[page][row % _PAGE_SIZE]


class SubspaceMembership(Membership):
    """An exact set. A word's score and its degree are both its cosine with `subspace`."""

    threshold = 0.0

    def __init__(self, model: Embedding, subspace: Subspace) -> None:
        super().__init__(model, subspace.ambient_dim)
        self.subspace = subspace

    def score_vectors(self, vectors: Floats, rows: Ints) -> Floats:
        return self.subspace.members(vectors)

    def score_rows(self, rows: Ints) -> Floats:
        return subspace_search.compute_memberships(self.model, self.subspace, rows)

    def compute_score_bounds(self) -> Floats:
        return subspace_search.compute_membership_bounds(self.model, self.subspace)

    def convert_to_degrees(self, scores: Floats) -> Floats:
        return scores

    def compute_word_degree(self, vector: Floats, row: int) -> float:
        return self.subspace.compute_degree(vector)
