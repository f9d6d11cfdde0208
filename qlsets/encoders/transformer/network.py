"""Running a pretrained transformer: tokenizing texts, and computing each token's last hidden state."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from operator import eq

import numpy as np
lazy import torch

from qlsets.core.arrays import Floats, compute_norms, normalize_rows
from qlsets.core.errors import QlsError
from qlsets.core.progress import Progress, report_progress
from qlsets.encoders.hub import (
    ModelDirectory,
    TokenIds,
    prepend_spaces,
    select_single_token_words,
    strip_surrogates,
)
from qlsets.encoders.sentence_config import POOLINGS, SentenceConfig
from qlsets.encoders.transformer.pretrained import open_pretrained

# Tokens per batch. A GPU needs larger batches to be saturated.
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1024, 8192
_DEFAULT_WINDOW_SIZE = 512
# Eager attention needs memory quadratic in the window size.
_MAX_EAGER_WINDOW_SIZE = 2048
# Vectors are standardized if unrelated tokens have a higher mean cosine, as in RoBERTa but not BERT.
_ANISOTROPY_THRESHOLD = 0.7
# The sizes of the synthetic texts and the word sample that estimate each dimension's mean and deviation.
_PROBE_TEXT_COUNT, _PROBE_LENGTH, _PROBE_WORD_COUNT = 40, 12, 300


@dataclass(frozen=True, slots=True)
class TokenSequence:
    """A text's token ids, between the special tokens (such as [CLS] and [SEP]) that the tokenizer adds.

    The last `prompt_length` ids of `prefix_ids` are the model's default prompt.
    """

    prefix_ids: TokenIds
    content_ids: TokenIds
    suffix_ids: TokenIds
    prompt_length: int = 0

    def add_prompt(self, prompt_ids: TokenIds) -> TokenSequence:
        return replace(self, prefix_ids=self.prefix_ids + prompt_ids, prompt_length=len(prompt_ids))

    def drop_prompt[T](self, window: Sequence[T]) -> list[T]:
        """The items of `window`, one for each token, without those of the prompt."""
        return [*window[: len(self.prefix_ids) - self.prompt_length], *window[len(self.prefix_ids) :]]

    def split_windows(self, window_size: int) -> list[TokenIds]:
        """Split the text into equal inputs of at most `window_size` tokens, each with its special tokens."""
        count = math.ceil(len(self.content_ids) / (window_size - len(self.prefix_ids) - len(self.suffix_ids)))
        size = len(self.content_ids)
        segments = (self.content_ids[size * i // count : size * (i + 1) // count] for i in range(count))
        return [self.prefix_ids + segment + self.suffix_ids for segment in segments]


def _compute_moments(vectors: Sequence[Floats] | Floats) -> tuple[Floats, Floats]:
    deviation = np.std(vectors, axis=0)
    return np.mean(vectors, axis=0), np.where(deviation > 0, deviation, 1)


class TransformerNetwork:
    """`words` are the single-token words by id, and `window_size` is the maximum input length in tokens.

    In GPT-2 and RoBERTa a few outlier dimensions make all vectors similar (Timkey and van Schijndel 2021).
    Such a network `is_standardized`: each dimension is centered and divided by its standard deviation.
    """

    def __init__(self, directory: ModelDirectory) -> None:
        self._name = directory.name
        config = self.sentence_config = SentenceConfig(directory)
        settings = config.read_transformer_settings()
        self.pooling, self._lower_case = config.pooling, bool(settings.get("do_lower_case"))
        report_progress(Progress(f"loading {directory.name}", 0, None))
        try:
            self.tokenizer, self._module, self._missing_keys = open_pretrained(
                directory, config.encoder_directory
            )
        finally:
            report_progress(Progress(f"loading {directory.name}", 1, 1))
        if self._module.main_input_name != "input_ids":
            raise QlsError(
                f"{directory.name} is a {self._module.config.model_type} model, not a text encoder"
            )
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._module.to(self._device)
        self._batch_tokens = _CPU_BATCH_TOKENS if self._device.type == "cpu" else _GPU_BATCH_TOKENS
        self.window_size = self._choose_window_size(settings.get("max_seq_length"))
        # Each token as text, without the tokenizer's space symbol.
        self.spellings: dict[int, str] = {
            token_id: self.tokenizer.convert_tokens_to_string([token]).strip()
            for token, token_id in self.tokenizer.get_vocab().items()
        }
        # A language model's first position is an outlier, so it is filled with the BOS token.
        bos_id = self.tokenizer.bos_token_id
        self._default_prefix_ids: TokenIds = () if bos_id is None or self.pooling else (bos_id,)
        self._prompt_ids, self._pooling_start = self._tokenize_prompt()
        self.words = select_single_token_words(
            directory.name,
            self.spellings,
            lambda words: [sequence.content_ids for sequence in self.split_words(words)],
        )
        tokens = self._encode_probe_texts(2)
        self.dim = int(config.project_vectors(tokens).shape[1])
        self.is_standardized = not self.pooling and bool(
            compute_norms(normalize_rows(tokens).mean(axis=0)) ** 2 > _ANISOTROPY_THRESHOLD
        )

    def _choose_window_size(self, declared_size: object) -> int:
        config, tokenizer_limit = self._module.config, self.tokenizer.model_max_length
        position_count = getattr(config, "max_position_embeddings", 0)
        # RoBERTa and related models reserve two positions, which only their tokenizers declare.
        fallback_size = position_count - 2 if position_count > 2 else _DEFAULT_WINDOW_SIZE
        size = tokenizer_limit if tokenizer_limit <= position_count else fallback_size
        if isinstance(declared_size, int) and declared_size > self.tokenizer.num_special_tokens_to_add():
            size = min(declared_size, max(size, position_count - 2)) if position_count > 2 else declared_size
        return int(size if config._attn_implementation == "sdpa" else min(size, _MAX_EAGER_WINDOW_SIZE))

    def _tokenize_prompt(self) -> tuple[TokenIds, int]:
        """The default prompt's token ids, and the index of the first token that is pooled."""
        config = self.sentence_config
        if not (prompt := config.prompt):
            return (), 0
        if any(token in prompt for token in self.tokenizer.all_special_tokens):
            raise config.make_error(f"a default prompt with a special token, {prompt!r:.200}")
        # Byte-level tokenizers merge a trailing space into the text's first token.
        sequence, stripped_sequence = self._tokenize_texts([prompt, prompt.rstrip(" ")])
        prefix_length = len(sequence.prefix_ids) + len(sequence.content_ids)
        if prefix_length + len(sequence.suffix_ids) >= self.window_size:
            raise QlsError(
                f"the default prompt of {self._name} fills its window of {self.window_size} tokens"
            )
        return stripped_sequence.content_ids, 0 if config.include_prompt else prefix_length

    def split_texts(self, texts: Sequence[str]) -> list[TokenSequence]:
        """Tokenize `texts`, with the default prompt in `prefix_ids` so that every window includes it."""
        if not (prompt := self.sentence_config.prompt):
            return self._tokenize_texts(texts)
        result = []
        # Tokens can merge across the end of the prompt, so it is tokenized together with the text.
        for sequence in self._tokenize_texts([prompt + text if text.strip() else "" for text in texts]):
            ids = sequence.content_ids
            length = sum(takewhile(bool, map(eq, self._prompt_ids, ids, strict=False)))
            result.append(replace(sequence, content_ids=ids[length:]).add_prompt(ids[:length]))
        return result

    def _tokenize_texts(self, texts: Sequence[str]) -> list[TokenSequence]:
        """Tokenize `texts`. A literal "[SEP]" is ordinary text."""
        if not texts:
            return []
        texts = strip_surrogates([text.lower() for text in texts] if self._lower_case else texts)
        encodings = self.tokenizer(
            texts, return_special_tokens_mask=True, split_special_tokens=True, verbose=False
        )
        result = []
        for ids, special_mask in zip(encodings["input_ids"], encodings["special_tokens_mask"], strict=True):
            start = special_mask.index(0) if 0 in special_mask else 0
            end = start + special_mask.count(0)
            prefix_ids = tuple(ids[:start]) or self._default_prefix_ids
            result.append(TokenSequence(prefix_ids, tuple(ids[start:end]), tuple(ids[end:])))
        return result

    def split_words(self, words: Sequence[str]) -> list[TokenSequence]:
        sequences = self._tokenize_texts(prepend_spaces(words))
        if not self._prompt_ids:
            return sequences
        return [sequence.add_prompt(self._prompt_ids) for sequence in sequences]

    def _encode_probe_texts(self, count: int) -> Floats:
        """Return the raw token vectors of `count` synthetic texts with a Zipfian word distribution."""
        words = list(self.words.values())
        # Multiples of the golden ratio are evenly distributed, and a uniform log rank gives Zipf's law.
        ranks = len(words) ** (np.arange(count * _PROBE_LENGTH) * (5**0.5 - 1) / 2 % 1) - 1
        texts = [" ".join(words[int(rank)] for rank in text) for text in ranks.reshape(count, -1)]
        return np.concatenate(self._encode_content(self.split_words(texts), "measuring the model"))

    @cached_property
    def _text_moments(self) -> tuple[Floats, Floats]:
        return _compute_moments(self._encode_probe_texts(_PROBE_TEXT_COUNT))

    @cached_property
    def _word_moments(self) -> tuple[Floats, Floats]:
        words = list(self.words.values())[:: 1 + len(self.words) // _PROBE_WORD_COUNT]
        return _compute_moments(
            np.concatenate(self._encode_content(self.split_words(words), "measuring the model"))
        )

    def encode_words(self, words: Sequence[TokenSequence], task: str) -> list[Floats]:
        """Return each word's or phrase's vector. A mean omits the shared special tokens and prompt."""
        if self.pooling not in (None, "mean"):
            return [tokens.mean(axis=0) for tokens in self.encode_in_context(words, task)]
        vectors = [tokens.mean(axis=0) for tokens in self._encode_content(words, task)]
        if vectors and self.is_standardized:
            mean, deviation = self._word_moments
            vectors = [(vector - mean) / deviation for vector in vectors]
        return [self.sentence_config.project_vectors(vector) for vector in vectors]

    def encode_in_context(self, texts: Sequence[TokenSequence], task: str) -> list[Floats]:
        """Return each text's token vectors, without the prompt's. Their mean is the text's vector."""

        def transform_window(text: TokenSequence, window: Floats) -> Floats:
            if self.is_standardized:
                mean, deviation = self._text_moments
                window = (window - mean) / deviation
            tokens = window[text.drop_prompt(range(len(window)))] if text.prompt_length else window
            if not self.pooling:
                return self.sentence_config.project_vectors(tokens)
            pooled_vector = POOLINGS[self.pooling](window, min(self._pooling_start, len(window) - 1))
            return self.sentence_config.project_tokens(tokens, pooled_vector)

        empty_matrix = np.zeros((0, self.dim), np.float32)
        return [
            np.concatenate([empty_matrix, *(transform_window(text, window) for window in windows)])
            for text, windows in zip(texts, self._encode_windows(texts, task), strict=True)
        ]

    def _encode_content(self, texts: Sequence[TokenSequence], task: str) -> list[Floats]:
        """Return the raw vectors of each text's tokens, without special tokens."""
        return [
            np.concatenate(
                [rows[len(text.prefix_ids) : len(rows) - len(text.suffix_ids)] for rows in windows]
            )
            for text, windows in zip(texts, self._encode_windows(texts, task), strict=True)
        ]

    def _encode_windows(self, texts: Sequence[TokenSequence], task: str) -> list[list[Floats]]:
        """Return the raw vectors of each window of each text."""
        windows = [sequence.split_windows(self.window_size) for sequence in texts]
        vectors = dict(self._run_batches([ids for text in windows for ids in text], task))
        return [[vectors[ids] for ids in text] for text in windows]

    def _run_batches(self, inputs: Sequence[TokenIds], task: str) -> Iterator[tuple[TokenIds, Floats]]:
        """Yield each distinct input with its vectors. Inputs are sorted by length, to minimize padding."""
        sorted_inputs = sorted(dict.fromkeys(inputs), key=len, reverse=True)
        total, token_count, start = sum(map(len, sorted_inputs)), 0, 0
        while start < len(sorted_inputs):
            width = len(sorted_inputs[start])
            batch = sorted_inputs[start : start + max(1, self._batch_tokens // width)]
            is_token = np.arange(width) < np.array([len(ids) for ids in batch])[:, None]
            input_ids = np.full(is_token.shape, self.tokenizer.pad_token_id or 0)
            input_ids[is_token] = np.concatenate(batch)
            try:
                with torch.inference_mode():
                    ids_tensor, mask = torch.tensor(np.array([input_ids, is_token]), device=self._device)
                    output = self._module(input_ids=ids_tensor, attention_mask=mask)
                last_layer = output.last_hidden_state.cpu().numpy()
            except Exception as error:  # An architecture may require images, or return no token vectors.
                model_type, reason = self._module.config.model_type, str(error).strip().partition("\n")[0]
                raise QlsError(f"{self._name}, a {model_type} model, cannot encode text: {reason}") from error
            for ids, vectors in zip(batch, last_layer, strict=True):
                yield ids, vectors[: len(ids)]
            start, token_count = start + len(batch), token_count + int(is_token.sum())
            if total > self._batch_tokens:
                report_progress(Progress(task, token_count, total))

    @cached_property
    def digest(self) -> str:
        """A hash of everything that determines the vectors, so that it changes if the model is retrained."""
        settings = self._module.config.to_diff_dict() | {"transformers_version": None}
        description = sorted(self.spellings.items()), sorted(settings.items()), self.pooling, self.window_size
        digest = hashlib.sha256(repr(description).encode() + self.sentence_config.to_bytes())
        for key, weights in self._module.state_dict().items():
            if key not in self._missing_keys:
                digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()
