"""Evaluating a model on test sets of word pairs, sentence pairs and analogies."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qlsets.analysis.evaluation.datasets import Analogies, ScoredPairs, read_dataset
from qlsets.analysis.similarity.pairs import SimilarityMethod, compute_similarities
from qlsets.analysis.statistics import compute_pearson, compute_spearman
from qlsets.core.arrays import CACHE_CELLS, MEMORY_CELLS, Floats, Ints, iter_blocks, normalize_rows
from qlsets.core.errors import InputFileError, emit_warning
from qlsets.core.progress import Progress, report_progress
from qlsets.embeddings import search
from qlsets.embeddings.embedding import Embedding
from qlsets.encoders.protocol import TextEncoder
from qlsets.io.paths import find_files
from qlsets.tables.cell_values import Cell
from qlsets.tables.table import Table
from qlsets.text.normalization import TokenizerName, compile_pattern, fold_case
from qlsets.text.segmenters import UNSPACED
from qlsets.text.tokenizer import Tokenizer

_MAX_CANDIDATES = 300_000  # the number of most frequent words that may answer an analogy, as in gensim
_SAMPLE_SIZE = 500  # the number of pairs sampled to decide whether a file holds words or texts
_COLUMNS = ("file", "n", "skipped", "pearson", "spearman", "accuracy")
_POS_SUFFIXES = ("-n", "-v", "-j")  # part-of-speech tags, as in the MEN test set


def evaluate_model(
    model: Embedding,
    path: Path,
    method: SimilarityMethod = "subspace",
    tokenize: TokenizerName | None = None,
    encoding: str | None = None,
    column: str | int | None = None,
    angle: float | None = None,
    header: bool | None = None,
) -> Table:
    """Return a row per file: `n` items evaluated, `skipped` for a missing word or score, and the metrics."""
    files = find_files(path)
    root_directory = os.path.commonpath([file.absolute().parent for file in files])
    rows: list[dict[str, Cell]] = []
    for file in files:
        report_progress(Progress("evaluating", len(rows), len(files), file.name))
        dataset = read_dataset(file, column, encoding, header)
        if isinstance(dataset, Analogies):
            metrics = _evaluate_analogies(model, dataset)
        elif all(score is None for score in dataset.scores):
            hint = "add a column with a number for each pair"
            raise InputFileError(f"{file} has pairs but no scores", hint)
        else:
            metrics = _evaluate_pairs(dataset, _score_pairs(model, dataset.texts, method, tokenize, angle))
        if not metrics["n"]:
            emit_warning(f"the model knows the words of no item in {file}")
        rows.append({"file": file.absolute().relative_to(root_directory).as_posix(), **metrics})
    report_progress(Progress("evaluating", len(files), len(files)))
    columns = [name for name in _COLUMNS if any(name in row for row in rows)]
    return Table.from_rows(columns, [tuple(map(row.get, columns)) for row in rows])


def _evaluate_pairs(dataset: ScoredPairs, similarities: Floats) -> dict[str, Cell]:
    gold_scores = np.array(dataset.scores, float)
    is_scored = ~np.isnan(gold_scores + similarities)
    # Scores that differ by rounding alone, such as those of words paired with themselves, must tie.
    x, y = gold_scores[is_scored], similarities[is_scored].round(12)
    return {
        "n": len(x),
        "skipped": len(gold_scores) - len(x),
        "pearson": compute_pearson(x, y),
        "spearman": compute_spearman(x, y),
    }


def _score_pairs(
    model: Embedding,
    pairs: Sequence[tuple[str, str]],
    method: SimilarityMethod,
    tokenize: TokenizerName | None,
    angle: float | None,
) -> Floats:
    """Compare texts by `method`, and single words by their cosine."""

    def is_word(text: str) -> bool:
        if len(text.split()) > 1 or text.isascii() or not compile_pattern(UNSPACED).search(text):
            return len(text.split()) <= 1
        return len(Tokenizer(model, tokenize).split_texts([text])[0]) <= 1

    sample = pairs[:: 1 + len(pairs) // _SAMPLE_SIZE]
    if 2 * sum(is_word(a) and is_word(b) for a, b in sample) < len(sample):
        return compute_similarities(model, pairs, method, tokenize, angle)
    spellings = {
        word: _resolve_spelling(model, word) for word in {word: None for pair in pairs for word in pair}
    }
    tokens = model.lookup_words(list(dict.fromkeys(spellings.values())))
    unit_vectors = dict(zip(tokens.words, normalize_rows(tokens.vectors.astype(float)), strict=True))
    vectors = {
        word: unit_vectors[spelling] for word, spelling in spellings.items() if spelling in unit_vectors
    }
    return np.array([vectors[a] @ vectors[b] if a in vectors and b in vectors else np.nan for a, b in pairs])


def _resolve_spelling(model: Embedding, word: str) -> str:
    """Return the most frequent case variant of `word`, as gensim does: test sets ignore a model's casing."""
    if word.endswith(_POS_SUFFIXES) and model.words.find_row(word) is None:
        word = word[:-2]
    if isinstance(model, TextEncoder) or len(rows := model.words.find_case_variants(word)) < 2:
        return word
    return model.words[min(rows, key=model.frequency.ranks.__getitem__)]


def _evaluate_analogies(model: Embedding, dataset: Analogies) -> dict[str, Cell]:
    candidates = model.frequency.order[:_MAX_CANDIDATES]
    word_indices = {
        word: index
        for index, word in enumerate({word: 0 for question in dataset.questions for word in question})
    }
    rows = model.words.find_all([_resolve_spelling(model, word) for word in word_indices])
    rows[~np.isin(rows, candidates)] = -1
    questions = rows[[[word_indices[word] for word in question] for question in dataset.questions]]
    questions = questions[(questions >= 0).all(axis=1)]
    metrics: dict[str, Cell] = {"n": len(questions), "skipped": len(dataset.questions) - len(questions)}
    if not len(questions):
        return metrics | {"accuracy": None}
    # Case variants form one group: none may answer a question that contains it, and all count as correct.
    group_ids: dict[str, int] = {}
    row_groups = np.full(len(model), -1)
    vocabulary = model.words[: int(candidates.max()) + 1]
    row_groups[: len(vocabulary)] = [
        group_ids.setdefault(fold_case(word), len(group_ids)) for word in vocabulary
    ]
    answers = _solve_analogies(model, questions[:, :3], candidates, row_groups)
    is_correct = (answers >= 0) & (row_groups[answers] == row_groups[questions[:, 3]])
    return metrics | {"accuracy": float(is_correct.mean())}


def _solve_analogies(model: Embedding, questions: Ints, candidates: Ints, row_groups: Ints) -> Ints:
    """Return the candidate row nearest to b - a + c for each question (a, b, c), or -1.

    Questions share words, so each word's cosines are computed once, and a question only sums three rows.
    """
    question_rows, indices = np.unique(questions, return_inverse=True)
    a, b, c = indices.reshape(questions.shape).T
    directions = normalize_rows(model.vectors(question_rows))
    best_scores, answers = np.full(len(questions), -np.inf, np.float32), np.full(len(questions), -1)
    batch_size = max(64, min(2048, MEMORY_CELLS // 2 // len(question_rows)))  # candidates at a time
    for start in range(0, len(candidates), batch_size):
        rows = candidates[start : start + batch_size]
        cosines = np.ascontiguousarray(search.compute_products(model, directions, rows).T)
        is_same_word = row_groups[question_rows, None] == row_groups[rows]
        negated_cosines = np.where(is_same_word, -np.inf, -cosines)
        cosines[is_same_word] = -np.inf
        # A question reads three rows and writes one.
        for block in iter_blocks(len(questions), 4 * batch_size, CACHE_CELLS):
            scores = cosines[b[block]]
            scores += cosines[c[block]]
            scores += negated_cosines[a[block]]
            top_indices = scores.argmax(axis=1)
            top_scores = scores[np.arange(len(scores)), top_indices]
            answers[block] = np.where(top_scores > best_scores[block], rows[top_indices], answers[block])
            np.maximum(best_scores[block], top_scores, out=best_scores[block])
    return answers
