"""A contextual model: a transformer that computes a vector for any word, and for each token of a text."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.errors import emit_warning, format_count, format_list
from qlsets.embeddings.frequency import compute_sif_weights
from qlsets.embeddings.token_vectors import TokenVectors
from qlsets.encoders.encoder_embedding import EncoderEmbedding
from qlsets.encoders.hub import ModelDirectory
from qlsets.encoders.transformer.network import TokenSequence, TransformerNetwork
from qlsets.encoders.transformer.word_storage import OnDemandStorage

# SIF's parameter for an encoder, whose frequent tokens also encode context. Tuned on STS12 and STS13.
_SIF_A = 3e-3


class ContextualModel(EncoderEmbedding):
    """A transformer from the Hugging Face hub or a directory. Its vocabulary is its single-token words."""

    is_contextual = True

    def __init__(self, directory: ModelDirectory) -> None:
        network = self._network = TransformerNetwork(directory)
        self._word_storage = OnDemandStorage(network)
        origin = {"source": f"hf:{directory.name}", "window": network.window_size}
        origin |= {"pooling": network.pooling or "mean", "standardised": network.is_standardized}
        origin |= network.sentence_config.get_origin()
        super().__init__(self._word_storage.words, self._word_storage, origin)

    @cached_property
    def digest(self) -> str:
        return self._network.digest

    def lookup_words(self, words: Sequence[str]) -> TokenVectors:
        """Encode each word or phrase without context, and pool its tokens. Only a blank one is unknown."""
        sequences = self._network.split_words(words)
        self._warn_unknown_tokens(words, sequences)
        known_sequences = [sequence for sequence in sequences if sequence.content_ids]
        return TokenVectors(
            [word for word, sequence in zip(words, sequences, strict=True) if sequence.content_ids],
            self._word_storage.encode_words(known_sequences),
            self._word_storage.find_rows([sequence.content_ids for sequence in known_sequences]),
            [word for word, sequence in zip(words, sequences, strict=True) if not sequence.content_ids],
        )

    def encode_texts(self, texts: Sequence[str]) -> list[TokenVectors]:
        """Return every token of each text, including special tokens, from the model's tokenizer."""
        sequences = self._network.split_texts(texts)
        self._warn_unknown_tokens(texts, sequences)
        result = []
        for sequence, vectors in zip(
            sequences, self._network.encode_in_context(sequences, "encoding texts"), strict=True
        ):
            ids = [
                token
                for window in sequence.split_windows(self._network.window_size)
                for token in sequence.drop_prompt(window)
            ]
            words = [self._network.spellings[token] for token in ids]
            result.append(
                TokenVectors(words, vectors, self._word_storage.find_rows([(token,) for token in ids]), [])
            )
        return result

    def get_token_weights(self, words: Sequence[str], rows: Ints) -> Floats:
        """Weight special tokens and punctuation as the most frequent word, and subwords as the rarest."""
        special_tokens = set(self._network.tokenizer.all_special_tokens)
        frequent_tokens = {
            word
            for word in set(words)
            if word in special_tokens or all(unicodedata.category(character)[0] == "P" for character in word)
        }
        ranks = np.where([word in frequent_tokens for word in words], 0, rows)
        return compute_sif_weights(self.frequency.probabilities[ranks], _SIF_A)

    def _warn_unknown_tokens(self, texts: Sequence[str], sequences: Sequence[TokenSequence]) -> None:
        unknown_id = self._network.tokenizer.unk_token_id
        affected_texts = (
            text
            for text, sequence in zip(texts, sequences, strict=True)
            if unknown_id in sequence.content_ids
        )
        words = list(dict.fromkeys(word for text in affected_texts for word in text.split()))
        word_sequences = self._network.split_words(words)
        if unknown_words := [
            word
            for word, sequence in zip(words, word_sequences, strict=True)
            if unknown_id in sequence.content_ids
        ]:
            count, examples = format_count(len(unknown_words), "word"), format_list(unknown_words)
            emit_warning(f"the tokenizer maps {count} to its unknown token: {examples}")
