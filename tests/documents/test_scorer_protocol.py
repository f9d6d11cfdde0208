"""A `DocumentScorer` that needs only texts, alone and together with one that needs tokens."""

import numpy as np
import pytest

from qlsets import Table
from qlsets.core.progress import route_progress
from qlsets.documents.collection import DocumentCollection
from qlsets.documents.scoring import score_documents, search_documents
from qlsets.documents.semantic_scorers import CosineScorer
from qlsets.documents.sources import DocumentSource
from qlsets.documents.tokens import TokenizerConfig

TEXTS = ["cash1", None, "fear1 cash1 other1", "cash1 cash1"]


class LengthScorer:
    tokenizer_config = None

    def score_batch(self, batch):
        return np.array([len(text) for text in batch.load_texts()], float)


@pytest.fixture
def docs():
    return DocumentCollection(DocumentSource(Table.from_columns(text=TEXTS)))


def test_a_text_scorer_causes_no_tokenizing(docs):
    reports = []
    with route_progress(reports.append):
        scores = score_documents(docs, ["length"], [LengthScorer()], why=2)
        results = search_documents(docs, LengthScorer(), 2, why=2)
    assert {report.task for report in reports} == {"score"}
    assert list(scores.rows()) == [(1, 5, ""), (2, 0, ""), (3, 18, ""), (4, 11, "")]
    assert list(results.rows()) == [(3, TEXTS[2], 18, ""), (4, TEXTS[3], 11, "")]


def test_texts_and_tokens_stay_aligned_across_batches(topics, tmp_path):
    texts = [("cash1" if row % 3 else "fear1") + " " * (row % 1000) for row in range(6000)]
    (tmp_path / "docs.txt").write_text("\n".join(texts))
    docs = DocumentCollection(DocumentSource(tmp_path / "docs.txt"))
    scorers = [LengthScorer(), CosineScorer(TokenizerConfig(topics, None), topics["cash1"])]
    table = score_documents(docs, ["length", "cosine"], scorers)
    assert len(list(docs.iter_batches({}))) > 1
    assert table.columns == ("line", "tokens", "known", "length", "cosine")
    assert table["length"] == list(map(len, texts))
    assert [cosine > 0.99 for cosine in table["cosine"]] == [text.startswith("cash1") for text in texts]
