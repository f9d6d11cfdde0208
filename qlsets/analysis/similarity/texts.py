"""Pairs of texts as padded arrays of token ids, so that one numpy call scores many pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from qlsets.core.arrays import CACHE_CELLS, Floats, Ints, iter_blocks
from qlsets.embeddings.embedding import Embedding
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.encoders.protocol import TextEncoder
from qlsets.text.normalization import TokenizerName
from qlsets.text.tokenizer import Tokenizer

type PairItem = str | Sequence[str] | TokenVectors
PADDING = -1


@dataclass(frozen=True, slots=True)
class PaddedTexts:
    """One row per text: the ids of its distinct tokens, and their counts. Padding has count 0."""

    tokens: Ints
    counts: Floats


@dataclass(frozen=True, slots=True)
class EncodedPairs:
    """Encoded pairs. `vectors` has a raw vector for each token id, and a final row of zeros for padding.

    `words` and `rows` are as in `TokenVectors`. Text i is the slice `starts[i]:starts[i + 1]` of `tokens` and
    `counts`, and pair i consists of texts 2i and 2i + 1.
    """

    vectors: Floats
    words: list[str]
    rows: Ints
    tokens: Ints
    counts: Floats
    starts: Ints
    unknown: list[str]

    @property
    def pair_count(self) -> int:
        return len(self.starts) // 2

    def iter_batches(self) -> Iterator[tuple[Ints, PaddedTexts, PaddedTexts]]:
        """Yield batches of pairs of similar size: their indices, the shorter texts and the longer texts.

        Pairs with an empty text are skipped.
        """
        sizes = np.diff(self.starts)
        pairs = np.argsort(sizes.reshape(-1, 2), axis=1, kind="stable") + np.arange(0, len(sizes), 2)[:, None]
        pair_indices = np.flatnonzero(sizes[pairs[:, 0]])
        # The texts of one bucket differ in size by at most 25%, which bounds the padding.
        buckets = np.ceil(np.log(sizes[pairs[pair_indices]]) / np.log(1.25)).astype(np.int64) @ [1000, 1]
        for bucket in np.unique(buckets):
            group = pair_indices[buckets == bucket]
            width = sizes[pairs[group]].sum(axis=1).max() * self.vectors.shape[1]
            for batch in (group[block] for block in iter_blocks(len(group), width, CACHE_CELLS)):
                yield batch, self._pad_texts(pairs[batch, 0]), self._pad_texts(pairs[batch, 1])

    def _pad_texts(self, text_indices: Ints) -> PaddedTexts:
        starts, ends = self.starts[text_indices, None], self.starts[text_indices + 1, None]
        offsets = starts + np.arange((ends - starts).max())
        is_token = offsets < ends
        offsets = np.where(is_token, offsets, 0)
        return PaddedTexts(np.where(is_token, self.tokens[offsets], PADDING), self.counts[offsets] * is_token)


def encode_pairs(model: Embedding, items: Sequence[PairItem], tokenize: TokenizerName | None) -> EncodedPairs:
    """Look up each distinct word of `items` once. A `TextEncoder` encodes complete texts instead."""
    texts = [item for item in items if isinstance(item, str)]
    word_lists: list[Sequence[str]] = []
    encodings: dict[int, TokenVectors] = {}
    if isinstance(model, TextEncoder):
        encoded_texts = iter(model.encode_texts(texts))
        for index, item in enumerate(items):
            if isinstance(item, str | TokenVectors):
                encodings[index], item = next(encoded_texts) if isinstance(item, str) else item, ()
            word_lists.append(item)
    else:
        split_texts = iter(Tokenizer(model, tokenize).split_texts(texts) if texts else ())
        for item in items:
            item = next(split_texts) if isinstance(item, str) else item
            word_lists.append(item.words if isinstance(item, TokenVectors) else item)
    words = list(chain.from_iterable(word_lists))
    lookup = model.lookup_words(list(dict.fromkeys(words)))
    # Two spellings of one vocabulary entry are one token.
    canonical_ids: dict[int | str, int] = {}
    word_ids = dict.fromkeys(lookup.unknown_words, PADDING)
    for token_id, (word, row) in enumerate(zip(lookup.words, lookup.rows.tolist(), strict=True)):
        word_ids[word] = canonical_ids.setdefault(row if row >= 0 else word, token_id)
    tokens = np.fromiter(map(word_ids.__getitem__, words), np.int64, len(words))
    text_indices = np.repeat(np.arange(len(items)), [len(word_list) for word_list in word_lists])

    lookups = [lookup, *encodings.values()]
    vectors = np.concatenate([*(entry.vectors for entry in lookups), np.zeros((1, model.dim), np.float32)])
    tokens = np.append(tokens, np.arange(len(lookup.words), len(vectors) - 1))
    text_indices = np.append(
        text_indices, np.repeat(np.fromiter(encodings, np.int64), [len(entry.words) for entry in lookups[1:]])
    )

    is_known = tokens != PADDING
    keys, counts = np.unique(text_indices[is_known] * len(vectors) + tokens[is_known], return_counts=True)
    return EncodedPairs(
        vectors,
        [word for entry in lookups for word in entry.words] + [""],
        np.concatenate([*(entry.rows for entry in lookups), [PADDING]]),
        keys % len(vectors),
        counts.astype(np.float64),
        np.searchsorted(keys, np.arange(len(items) + 1) * len(vectors)),
        [
            *lookup.unknown_words,
            *(
                word
                for index in encodings
                if isinstance(items[index], str)
                for word in encodings[index].unknown_words
            ),
        ],
    )
