"""The tokens of a document collection, as integer ids. Beyond a small size they spill to a temporary file."""

import marshal
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from qlsets.core.arrays import CACHE_CELLS, MEMORY_CELLS, Bools, Floats, Ints, compute_norms, iter_blocks
from qlsets.core.blas import limit_blas_threads
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import get_core_count, run_parallel
from qlsets.documents.negation import classify_tokens, find_negated_tokens
from qlsets.documents.relevance import compute_word_weights
from qlsets.embeddings.embedding import Embedding
from qlsets.tables.chunks import SpillStore
from qlsets.text.normalization import TokenizerName, list_match_forms
from qlsets.text.symbol_variants import SymbolVariant
from qlsets.text.token_ids import STOP_ID
from qlsets.text.tokenizer import TokenizedTexts, Tokenizer
lazy from qlsets.documents.kernels import sum_token_values

# Memory grows with the number of distinct tokens, so the ids restart after this many.
MAX_TOKEN_TYPES = 500_000


class TokenizerConfig(NamedTuple):
    """How to tokenize: into the model's words or, if `symbol_entries` is not None, by spelling."""

    model: Embedding
    tokenize: TokenizerName | None
    symbol_entries: frozenset[str] | None = None

    def create_tokenizer(self) -> Tokenizer:
        return Tokenizer(self.model, self.tokenize, self.symbol_entries)


def _split_phrases(tokenizer: Tokenizer) -> tuple[Ints, Ints]:
    """Return (phrase id, word id) pairs, as two arrays. A word that has no token id yet gets one."""
    phrases = [
        (token_id, spelling.replace("_", " ").split())
        for token_id, spelling in enumerate(tokenizer.spellings)
        if token_id > STOP_ID and ("_" in spelling or " " in spelling)
    ]
    rows = tokenizer.rows
    pairs = [
        (token_id, tokenizer.token_ids[word])
        for token_id, words in phrases
        if rows[token_id] >= 0
        for word in words
    ]
    phrase_ids, word_ids = np.array(pairs, np.intp).reshape(-1, 2).T
    return phrase_ids, word_ids


class TokenTypes:
    """The distinct tokens of consecutive batches, indexed by token id."""

    def __init__(self, model: Embedding, tokenizer: Tokenizer, store: SpillStore) -> None:
        self.model, self._store = model, store
        self.phrase_words = _split_phrases(tokenizer)
        self.rows: Ints = np.array(tokenizer.rows, np.int32)
        self._read_spellings = store.store_bytes(marshal.dumps(tokenizer.spellings))

    def __len__(self) -> int:
        return len(self.rows)

    def load_spellings(self) -> list[str]:
        return cast(list[str], marshal.loads(self._read_spellings()))

    @cached_property
    def is_known(self) -> Bools:
        """Whether each token has a vector. A model such as fastText composes some outside its vocabulary."""
        is_known = self.rows >= 0
        if self.model.composes_vectors and not self.model.is_contextual:
            oov_ids = np.flatnonzero(~is_known)
            for block in iter_blocks(len(oov_ids), self.model.dim):
                words = self._oov_spellings[oov_ids[block]].tolist()
                known_words = set(self.model.lookup_words([word for word in words if word.strip()]).words)
                is_known[oov_ids[block]] = [word in known_words for word in words]
        return is_known

    @cached_property
    def _oov_spellings(self) -> NDArray[np.object_]:
        return np.where(self.rows < 0, np.array(self.load_spellings(), object), "")

    @cached_property
    def weights(self) -> Floats:
        return compute_word_weights(self.model, self.rows)

    @cached_property
    def negation_roles(self) -> Ints:
        return classify_tokens(self.load_spellings())

    def get_vectors(self, ids: Ints) -> Floats:
        """Return the raw vectors of the known tokens `ids`."""
        vectors = self.model.vectors(self.rows[ids])
        if len(oov_indices := np.flatnonzero(self.rows[ids] < 0)):
            vectors[oov_indices] = self.model.lookup_words(
                self._oov_spellings[ids[oov_indices]].tolist()
            ).vectors
        return vectors

    def map_vectors(self, functions: Sequence[Callable[[Floats, Floats], Floats]]) -> Floats:
        """Return a row of `function(vectors, inverse_norms)` for each function, with 0 for unknown tokens.

        The arguments are float64: in float32, rounding would depend on the other tokens in the documents.
        """
        values, ids = np.zeros((len(functions), len(self)), np.float32), self._distinct_ids[0]
        model, row_norms = self.model, self.model.norms

        def fill_block(_: int, block: slice) -> None:
            vectors, rows = self.get_vectors(ids[block]).astype(np.float64), self.rows[ids[block]]
            norms = row_norms[rows].astype(np.float64)
            norms[rows < 0] = compute_norms(vectors[rows < 0])
            for output, function in zip(values, functions, strict=True):
                output[ids[block]] = function(vectors, 1 / norms)

        # BLAS threads do not speed up such narrow products, and they busy-wait afterwards.
        is_large = len(ids) * model.dim > MEMORY_CELLS
        with limit_blas_threads() if is_large else nullcontext():
            thread_count = get_core_count() if is_large and not model.composes_vectors else 1
            run_parallel(iter_blocks(len(ids), model.dim, CACHE_CELLS), fill_block, thread_count)
        return values.take(self._distinct_ids[1], axis=1)

    @cached_property
    def _distinct_ids(self) -> tuple[Ints, Ints]:
        """One id per distinct vector, in row order for sequential reads, and the one for each token id."""
        keys = np.where(self.rows >= 0, self.rows, len(self.model) + np.arange(len(self)))
        _, ids, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return ids[self.is_known[ids]], ids[inverse]

    @cached_property
    def _spelling_index(self) -> tuple[Callable[[], bytes], Ints]:
        keys, ids = [], []
        for token_id, spelling in enumerate(self.load_spellings()):
            for key in list_match_forms(spelling):
                keys.append(key)
                ids.append(token_id)
        order = sorted(range(len(keys)), key=keys.__getitem__)
        read_keys = self._store.store_bytes(marshal.dumps([keys[index] for index in order]))
        return read_keys, np.array(ids, np.int32)[order]

    def find_spellings(self, terms: Iterable[tuple[str, bool]]) -> list[Ints]:
        """For each (case-folded word, is_stem), return the ids that equal it, or that start with a stem."""
        read_keys, ids = self._spelling_index
        keys = marshal.loads(read_keys())
        return [
            ids[bisect_left(keys, word) : bisect_left(keys, word + ("\U0010ffff" if is_stem else "\0"))]
            for word, is_stem in terms
        ]


class _StoredTokens:
    """The part of a `TokenBatch` that is kept between queries."""

    def __init__(self, tokens: TokenizedTexts, store: SpillStore) -> None:
        self.read_ids = store.store_bytes(tokens.ids.astype(np.int32, copy=False).tobytes())
        self.read_boundaries = store.store_bytes(np.packbits(tokens.boundaries).tobytes())
        self.starts = tokens.starts.astype(np.int32)
        self.totals: dict[str, Floats] = {}


class TokenBatch:
    """The concatenated tokens of a batch. Document i has the offsets `starts[i]` to `starts[i + 1]`."""

    def __init__(self, types: TokenTypes, storage: _StoredTokens, use_kernel: bool) -> None:
        self.types, self._storage, self.starts, self._use_kernel = types, storage, storage.starts, use_kernel
        self.sizes: Ints = np.diff(self.starts)
        self._derived: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def ids(self) -> Ints:
        return np.frombuffer(self._storage.read_ids(), np.int32)

    @cached_property
    def boundaries(self) -> Bools:
        """Whether punctuation or the start of a document precedes each token."""
        return np.unpackbits(np.frombuffer(self._storage.read_boundaries(), np.uint8)).view(bool)

    @cached_property
    def is_negated(self) -> Bools:
        """Whether each token is in the scope of a negator such as *not*."""
        return find_negated_tokens(self.types.negation_roles.take(self.ids), self.boundaries)

    def find_documents(self, offsets: Ints) -> Ints:
        """Return the index of the document that contains each of the token `offsets`."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes).take(offsets)

    def sum_by_document(self, values: Floats) -> Floats:
        """Sum `values`, which are indexed by token id, over the tokens of each document."""
        sums, has_tokens = np.zeros(len(self)), self.sizes > 0
        if self._use_kernel:
            sum_token_values(values, self.ids, self.starts, sums)
        else:
            sums[has_tokens] = np.add.reduceat(
                values.take(self.ids).astype(float), self.starts[:-1][has_tokens]
            )
        return sums

    def get_derived[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Return `compute(self, *arguments)`, cached across the columns of one query."""
        if (key := (compute, *arguments)) not in self._derived:
            self._derived[key] = compute(self, *arguments)
        return cast(T, self._derived[key])

    def get_totals(self, name: str, compute: Callable[[], Floats]) -> Floats:
        """Return `compute()`, a query-independent value per document, cached across queries as `name`."""
        if name not in self._storage.totals:
            self._storage.totals[name] = compute().astype(np.float32)
        return self._storage.totals[name]

    @property
    def known_counts(self) -> Ints:
        counts = self.get_totals(
            "known", lambda: self.sum_by_document(self.types.is_known.astype(np.float32))
        )
        return counts.astype(np.int32)


class Tokenization:
    """The token batches of a collection. `use_kernel` is set if they justify loading numba."""

    def __init__(self, use_kernel: bool) -> None:
        self._use_kernel = use_kernel
        self._batches: list[tuple[TokenTypes, _StoredTokens]] = []

    def add_segment(self, types: TokenTypes, segment: Iterable[_StoredTokens]) -> None:
        self._batches += [(types, storage) for storage in segment]

    def __iter__(self) -> Iterator[TokenBatch]:
        return (TokenBatch(types, storage, self._use_kernel) for types, storage in self._batches)


class TextSource(Protocol):
    """The part of `DocumentBatch` that tokenization uses."""

    def __len__(self) -> int: ...
    def load_texts(self) -> list[str]: ...


def tokenize_batches(
    configs: Sequence[TokenizerConfig], batches: Sequence[TextSource], use_kernel: bool
) -> list[Tokenization]:
    """Tokenize each batch in one pass for all of `configs`, which may differ only in their symbols."""
    tokenizations, store, index = [Tokenization(use_kernel) for _ in configs], SpillStore(), 0
    done_count, row_count = 0, sum(map(len, batches))
    while index < len(batches):
        tokenizer = configs[0].create_tokenizer()
        variants = [SymbolVariant(tokenizer, config.create_tokenizer()) for config in configs[1:]]
        segment: list[list[_StoredTokens]] = []
        remaining_texts = (batch.load_texts() for batch in batches[index:])
        # Only the kernels release the GIL for long enough to gain from a second thread.
        is_parallel = use_kernel and get_core_count() > 1
        results = (
            tokenizer.encode_ahead(remaining_texts)
            if is_parallel
            else (tokenizer.encode(texts) for texts in remaining_texts)
        )
        with closing(results):
            for tokens in results:
                texts = batches[index].load_texts() if variants else []
                all_tokens = [tokens, *(variant.encode(texts, tokens) for variant in variants)]
                segment.append([_StoredTokens(config_tokens, store) for config_tokens in all_tokens])
                index, done_count = index + 1, done_count + len(batches[index])
                report_progress(Progress("tokenize", done_count, row_count))
                if len(tokenizer.spellings) > MAX_TOKEN_TYPES:
                    break
        types = TokenTypes(configs[0].model, tokenizer, store)
        for tokenization, storages in zip(tokenizations, zip(*segment, strict=True), strict=True):
            tokenization.add_segment(types, storages)
    return tokenizations
