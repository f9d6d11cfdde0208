"""The interfaces between `score` and `search` and the code that scores documents."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from qlsets.core.arrays import Floats
from qlsets.documents.collection import DocumentBatch, DocumentCollection
from qlsets.documents.counting import TokenMatches
from qlsets.documents.tokens import TokenizerConfig
from qlsets.sets.expressions import SetContext, WordSequence
from qlsets.text.normalization import TokenizerName

ScoringMethod = Literal["soft", "count"]
# The precision of sums of float32 values.
SCORE_DECIMALS = 6


class ScoringOptions(NamedTuple):
    """The keyword arguments of `score` and `search` that affect scores."""

    method: ScoringMethod | None = None
    tokenize: TokenizerName | None = None
    negation: bool = False
    case: bool = False


class DocumentScorer(Protocol):
    """Scores batches of documents. Several threads may call it at once, each with a different batch."""

    @property
    def tokenizer_config(self) -> TokenizerConfig | None:
        """The scorer's key in `batch.tokens`, or None to skip tokenizing and use `batch.load_texts`."""

    def score_batch(self, batch: DocumentBatch) -> Floats:
        """Return a score for each document, or NaN for one that has no usable content."""

    def find_evidence(self, batch: DocumentBatch) -> list[TokenMatches]:
        """Return the tokens that raise the score, by list. Not called if `tokenizer_config` is None."""


@runtime_checkable
class Preparable(Protocol):
    """A scorer with a pass over the whole collection, which runs in the main thread before any batch."""

    def prepare_collection(self, docs: DocumentCollection) -> None: ...


def prepare_scorers(scorers: Iterable[DocumentScorer], docs: DocumentCollection) -> None:
    for scorer in scorers:
        if isinstance(scorer, Preparable):
            scorer.prepare_collection(docs)


class ScoredLeaf(WordSequence, ABC):
    """A leaf of a set that computes its own document degrees, instead of deriving them from `words`."""

    @abstractmethod
    def build_scorer(self, context: SetContext, options: ScoringOptions) -> DocumentScorer:
        """Return a scorer of degrees from 0 to 1. `context` has the model of the enclosing set."""
