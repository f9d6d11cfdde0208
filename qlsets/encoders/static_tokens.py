"""A static token model, as model2vec and sentence-transformers save it: a tokenizer and a vector table."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
lazy import tokenizers

from qlsets.core.arrays import Floats
from qlsets.core.errors import InputFileError, require_extra
from qlsets.embeddings.storage import VectorArrays, compute_checked_norms
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.embeddings.vocabulary import Vocabulary
from qlsets.encoders.encoder_embedding import EncoderEmbedding
from qlsets.encoders.hub import (
    ModelDirectory,
    TokenIds,
    build_load_error,
    prepend_spaces,
    read_tensors,
    select_single_token_words,
    strip_surrogates,
)
from qlsets.encoders.sentence_config import SentenceConfig


def _build_table(tensors: dict[str, Any]) -> Floats:
    """Return a float32 row for each token. model2vec may share rows between tokens, with separate weights."""
    name = next((name for name in ("embeddings", "embedding.weight") if name in tensors), None)
    if name is None or tensors[name].ndim != 2:
        raise ValueError("model.safetensors holds no table of embeddings")
    table: Floats = tensors[name][tensors.get("mapping", slice(None))].astype(np.float32, copy=False)
    return table * tensors["weights"].astype(np.float32)[:, None] if "weights" in tensors else table


class StaticTokenModel(EncoderEmbedding):
    """A word's or phrase's vector is the mean of its tokens. The vocabulary is the single-token words."""

    def __init__(self, model_directory: ModelDirectory, directory: Path) -> None:
        require_extra("tokenizers", "static")
        self._config = SentenceConfig(model_directory)
        tensors = read_tensors(model_directory, directory)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(directory / "tokenizer.json"))
            self._table = _build_table(tensors)
        except Exception as error:  # tokenizers raises bare `Exception`s.
            raise build_load_error(model_directory.name, error) from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True
        if (size := self._tokenizer.get_vocab_size()) > len(self._table):
            raise InputFileError(
                f"{model_directory.name} has {size:,} tokens, but vectors for only {len(self._table):,}"
            )
        self._has_vector = compute_checked_norms(self._table)[1]
        tokenizer_model = json.loads(self._tokenizer.to_str())["model"]
        unknown_token = tokenizer_model.get("unk_token") or ""
        if (
            unknown_id := tokenizer_model.get("unk_id", self._tokenizer.token_to_id(unknown_token))
        ) is not None:
            self._has_vector[unknown_id] = False
        decoded_tokens = self._tokenizer.decode_batch(
            [[token_id] for token_id in range(size)], skip_special_tokens=False
        )
        self._spellings = [token.strip(" ▁") for token in decoded_tokens]
        words = select_single_token_words(
            model_directory.name,
            dict(enumerate(self._spellings)),
            lambda words: self._get_token_ids(prepend_spaces(words)),
        )
        ids = np.fromiter(words, np.intp)
        matrix = np.ascontiguousarray(self._config.project_vectors(self._table[ids]))
        norms, is_nonzero = compute_checked_norms(matrix)
        if not is_nonzero.all():  # A ReLU or `truncate_dim` can map a vector to zero.
            self._has_vector[ids[~is_nonzero]] = False
            ids, matrix, norms = ids[is_nonzero], matrix[is_nonzero], norms[is_nonzero]
        self._rows = np.full(len(self._table), -1)
        self._rows[ids] = np.arange(len(ids))
        vocabulary = Vocabulary.from_words([words[token] for token in ids.tolist()])
        origin = {"source": f"hf:{model_directory.name}", **self._config.get_origin()}
        super().__init__(vocabulary, VectorArrays(matrix, norms), origin)

    @cached_property
    def digest(self) -> str:
        content = self._tokenizer.to_str().encode() + self._table.tobytes() + self._config.to_bytes()
        return hashlib.sha256(content).hexdigest()

    def _tokenize_texts(self, texts: Sequence[str]) -> list[Any]:
        return list(self._tokenizer.encode_batch(strip_surrogates(texts), add_special_tokens=False))

    def _get_token_ids(self, texts: Sequence[str]) -> list[TokenIds]:
        """Return the ids of each text's tokens that have a vector."""
        has_vector = self._has_vector.data
        return [
            tuple(filter(has_vector.__getitem__, encoding.ids)) for encoding in self._tokenize_texts(texts)
        ]

    def lookup_words(self, words: Sequence[str]) -> TokenVectors:
        encodings = self._get_token_ids(prepend_spaces(words))
        known_encodings = list(filter(None, encodings))
        sizes = np.fromiter(map(len, known_encodings), np.intp, len(known_encodings))
        ids, starts = np.fromiter(chain.from_iterable(known_encodings), np.intp), np.cumsum(sizes) - sizes
        means = np.add.reduceat(self._table[ids], starts) / sizes[:, None].astype(np.float32)
        vectors, rows = self._config.project_vectors(means), np.where(sizes == 1, self._rows[ids[starts]], -1)
        # A matrix product's rounding depends on the batch, and a word's vector must be reproducible.
        if self._config.layers:
            vectors[rows >= 0] = self.storage.get_vectors(rows[rows >= 0])
        unknown = [word for word, token_ids in zip(words, encodings, strict=True) if not token_ids]
        return TokenVectors(list(compress(words, encodings)), vectors, rows, unknown)

    def encode_texts(self, texts: Sequence[str]) -> list[TokenVectors]:
        """Tokenize `texts` with the model's tokenizer. The mean of a text's tokens is its vector."""
        prompt, result = self._config.prompt, []
        texts = strip_surrogates([prompt + text for text in texts])
        for text, encoding in zip(texts, self._tokenize_texts(texts), strict=True):
            ids = np.array(encoding.ids, np.intp)
            has_vector = self._has_vector[ids]
            spans = [] if has_vector.all() else compress(encoding.offsets, ~has_vector)
            unknown = list(filter(str.strip, (text[max(start, len(prompt)) : end] for start, end in spans)))
            pooled_ids = ids[has_vector]
            if prompt:
                has_vector &= np.array([end > len(prompt) for _, end in encoding.offsets], bool)
            ids = ids[has_vector]
            if len(ids) and (prompt or self._config.layers):
                vectors = self._config.project_tokens(self._table[ids], self._table[pooled_ids].mean(axis=0))
            else:
                vectors = self._config.project_vectors(self._table[ids])
            words = [self._spellings[token] for token in ids.tolist()]
            result.append(TokenVectors(words, vectors, self._rows[ids], unknown))
        return result
