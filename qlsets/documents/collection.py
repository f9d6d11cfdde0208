"""A collection of documents that has been read once, and its batches.

Reading and tokenizing are nearly all the cost of a query, so a session caches both. Beyond a small size,
texts and tokens spill to anonymous temporary files.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, cast

lazy from cachetools import LRUCache

from qlsets.core.progress import Progress, report_progress
from qlsets.documents.sources import DocumentSource
from qlsets.documents.tokens import TokenBatch, Tokenization, TokenizerConfig, tokenize_batches
from qlsets.tables.chunks import SpillStore
from qlsets.tables.columns import Cells
from qlsets.tables.table import Table
from qlsets.text.token_ids import announce_input_size

# Each cached tokenization holds a model and an open file.
_MAX_TOKENIZATIONS = 4
# Every query has a fixed cost per batch, so small batches are merged up to this many characters, counting
# an overhead for each row.
_BATCH_SIZE, _ROW_OVERHEAD = 1 << 20, 8


@dataclass(frozen=True, slots=True)
class DocumentBatch:
    """Consecutive documents. `tokens` has an entry for the `tokenizer_config` of each scorer."""

    text_chunks: list[Cells]
    tokens: Mapping[TokenizerConfig, TokenBatch] = field(default_factory=dict)
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return sum(map(len, self.text_chunks))

    def load_texts(self) -> list[str]:
        """Return the text of each document. A missing text is empty."""
        return list(chain.from_iterable(self.text_chunks))

    def get_derived[T](self, compute: Callable[[DocumentBatch], T]) -> T:
        """Return `compute(self)`, cached across the columns of one query."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return cast(T, self._derived[compute])


class DocumentCollection:
    """`texts` is a table with the single column `text`, and `metadata` has the source's other columns."""

    def __init__(self, source: DocumentSource) -> None:
        self._batches: list[DocumentBatch] = []
        self.character_count = 0
        self.metadata = Table.concat(self._read_source(source))
        text_chunks = [chunk for batch in self._batches for chunk in batch.text_chunks]
        self.texts = Table(["text"], [Cells.concat(text_chunks)])
        self.tokenizations: LRUCache[TokenizerConfig, Tokenization] = LRUCache(_MAX_TOKENIZATIONS)

    def _read_source(self, source: DocumentSource) -> Iterator[Table]:
        """Store the texts of `source` in batches, and yield its metadata."""
        store, capacity = SpillStore(), 0
        for metadata, texts, progress in source.iter_batches():
            if capacity <= 0:
                self._batches.append(DocumentBatch([]))
                capacity = _BATCH_SIZE
            self.character_count += (character_count := sum(map(len, texts)))
            capacity -= character_count + _ROW_OVERHEAD * len(texts)
            self._batches[-1].text_chunks.append(Cells.from_values(texts).pack_chunks(store))
            yield metadata
            report_progress(Progress("read", progress, 1))
        report_progress(Progress("read", 1, 1))

    def __len__(self) -> int:
        return len(self.texts)

    def compute_fingerprint(self) -> int:
        return hash((*map(len, self._batches), *map(hash, self.texts.get_column("text"))))

    def get_tokenization(self, config: TokenizerConfig) -> Tokenization:
        return self.get_tokenizations([config])[config]

    def get_tokenizations(self, configs: Iterable[TokenizerConfig]) -> dict[TokenizerConfig, Tokenization]:
        """Uncached `configs` that differ only in their symbols share one pass over the texts."""
        configs = list(dict.fromkeys(configs))
        results = {config: self.tokenizations[config] for config in configs if config in self.tokenizations}
        groups = defaultdict(list)
        for config in configs:
            if config not in results:
                groups[config.model, config.tokenize, config.symbol_entries is None].append(config)
        for group in groups.values():
            tokenizations = tokenize_batches(group, self._batches, announce_input_size(self.character_count))
            for config, tokenization in zip(group, tokenizations, strict=True):
                results[config] = self.tokenizations[config] = tokenization
        return {config: results[config] for config in configs}

    def iter_batches(self, tokenizations: Mapping[TokenizerConfig, Tokenization]) -> Iterator[DocumentBatch]:
        """Yield at least one batch, with its tokens from each of `tokenizations`."""
        for batch, *tokens in zip(self._batches, *tokenizations.values(), strict=True):
            yield DocumentBatch(batch.text_chunks, dict(zip(tokenizations, tokens, strict=True)))
