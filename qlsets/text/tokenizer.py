"""The tokenizer: from texts to tokens, token ids and a model's rows."""

import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import pairwise, repeat
from typing import NamedTuple, get_args

import numpy as np

from qlsets.core.arrays import Bools, Ints
from qlsets.core.errors import check_choice
from qlsets.text.normalization import PUNCTUATION_MAP, TokenizerName, fold_case
from qlsets.text.phrases import PhraseJoiner, TokenizerModel
from qlsets.text.splitters import (
    RuleSplitter,
    SplitFunction,
    VocabularyLookup,
    VocabularySplitter,
    chain_splitters,
    create_legacy_splitter,
    split_at_whitespace,
)
from qlsets.text.token_ids import END_ID, END_SENTINEL, STOP_ID, STOP_SENTINEL, ChunkEncoder

# Only HTML element names count as tags, since corpora also contain <unk> and <IBM>.
_ATTRIBUTES = r"(?:\s+[\w-]+=[^<>\n\xff]{0,2000}|\s*/?)>"
_INLINE = "a|b|i|u|em|strong|span|font|img|code|sup|sub"
# An upper-case name needs a slash or an attribute: in news text, <A> and <SUB> are stock tickers.
_INLINE_TAG = rf"<(?:{_INLINE}|(?i:/(?:{_INLINE})|(?:{_INLINE})(?=\s+[\w-]+=))){_ATTRIBUTES}"
_BLOCK_TAG = rf"</?(?i:br|p|div|hr|h[1-6]|li|ul|ol|table|tr|td|th|pre|blockquote|html|body){_ATTRIBUTES}"
_BLANK_LINE = r"\n[ \t\r]*\n"


class TokenizedTexts(NamedTuple):
    """Text i is `ids[starts[i]:starts[i + 1]]`. `boundaries` marks tokens that no phrase extends into."""

    ids: Ints
    starts: Ints
    boundaries: Bools


def _join_texts(texts: Sequence[str]) -> bytes:
    data = END_SENTINEL.join([*map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass")), b""])
    return re.sub(_BLANK_LINE.encode(), STOP_SENTINEL, data) if b"\n" in data else data


def _remove_sentinels(stream: Ints) -> TokenizedTexts:
    is_token = stream > STOP_ID
    ids, sentinel_indices = stream.compress(is_token), np.flatnonzero(~is_token)
    next_token_indices = sentinel_indices - np.arange(len(sentinel_indices))
    boundaries = np.zeros(len(ids) + 1, bool)
    boundaries[0] = boundaries[next_token_indices] = True
    starts = np.append(0, next_token_indices[stream[sentinel_indices] == END_ID])
    return TokenizedTexts(ids, starts, boundaries[:-1])


def _find_variant_rows(model: TokenizerModel, tokens: list[str]) -> Ints:
    """The row of each token with a trailing dot (Mr.) or with Turkish ı for I, or -1."""
    variants = [(index, token + ".") for index, token in enumerate(tokens) if token.istitle()]
    words, dotless_words = model.words, model.get_derived(_find_dotless_words)
    # A lookup outside ASCII is slow, and `dotless_words` decides it for an ASCII word.
    variants += [
        (index, token.replace("I", "ı"))
        for index, token in enumerate(tokens)
        if "I" in token
        and (not (token.isascii() and token.isalnum()) or token.replace("I", "ı").lower() in dotless_words)
    ]
    rows, variant_rows = np.full(len(tokens), -1), words.find_all([spelling for _, spelling in variants])
    for index in np.flatnonzero(variant_rows >= 0).tolist():
        rows[variants[index][0]] = variant_rows[index]
    return rows


def _find_words_containing(model: TokenizerModel, character: str) -> frozenset[str]:
    """The case-folded words of `model` that contain `character`."""
    offsets = [match.start() for match in re.finditer(character.encode(), model.words.text.data)]
    rows = np.searchsorted(model.words.starts, np.array(offsets, model.words.starts.dtype), "right") - 1
    return frozenset(fold_case(model.words[row]) for row in rows.tolist())


def _find_curly_words(model: TokenizerModel) -> frozenset[str]:
    return _find_words_containing(model, "’")


def _find_dotless_words(model: TokenizerModel) -> frozenset[str]:
    return _find_words_containing(model, "ı")


def _create_model_splitter(
    model: TokenizerModel,
    tokenize: TokenizerName | None,
    in_vocabulary: VocabularyLookup,
    keep_unknown_emoji: bool,
) -> SplitFunction:
    """The splitter for the tokenizer `tokenize` or, if that is None, for the one that trained `model`."""
    splitter = VocabularySplitter(tokenize or model.tokenizer_name, in_vocabulary, keep_unknown_emoji)
    if tokenize is not None:
        return splitter
    if "options" in model.origin and "tokenizer" not in model.origin:  # trained by qlsets 0.1
        return chain_splitters(create_legacy_splitter(model.tokenizer_name), in_vocabulary, splitter)
    if model.tokenizer_name == "spaces":
        return chain_splitters(split_at_whitespace, in_vocabulary, splitter)
    return splitter


class Tokenizer:
    """Splits texts, and gives each distinct token an id that lasts for this object. Not thread-safe.

    The tokens are the words of `model`, split by its own tokenizer unless `tokenize` names another. With
    `symbols`, splitting ignores the vocabulary and keeps those as tokens, for counting. With no `model`, the
    tokens are the lower-cased words that `train` learns; `lowercase=False` keeps their case.
    """

    def __init__(
        self,
        model: TokenizerModel | None,
        tokenize: TokenizerName | None = None,
        symbols: frozenset[str] | None = None,
        *,
        lowercase: bool = True,
        keep_unknown_emoji: bool = True,
    ) -> None:
        if tokenize is not None:
            check_choice("tokenize", tokenize, get_args(TokenizerName))
        if model is not None and symbols is None and tokenize == model.tokenizer_name:
            tokenize = None
        self._model, self.symbols, prefetch = model, symbols, None
        self._strips_tags = tokenize != "spaces"
        self._split: SplitFunction
        if tokenize == "spaces":
            self._split = split_at_whitespace
        elif model is None:
            self._split = RuleSplitter(tokenize or "words", use_icu=tokenize == "icu")
        elif symbols is not None:
            self._split = RuleSplitter(tokenize or model.tokenizer_name, symbols)
        else:
            in_vocabulary = VocabularyLookup(model.words, model.get_derived(_find_curly_words))
            self._split = _create_model_splitter(model, tokenize, in_vocabulary, keep_unknown_emoji)
            prefetch = in_vocabulary.prefetch_forms
        lowercase = lowercase and model is None and tokenize != "spaces"
        self._encoder = ChunkEncoder(self._split, lowercase, keep_alphanumeric=True, prefetch=prefetch)
        self.token_ids = self._encoder.token_ids
        self._rows: Ints = np.full(2, -1, np.int32)
        self._joiner = None
        if model is not None and symbols is None and tokenize != "spaces":
            self._joiner = PhraseJoiner(model, self._encoder)

    @property
    def spellings(self) -> list[str]:
        """The token for each id, as written except for invisible marks. Ids 0 and 1 are sentinels."""
        return self._encoder.spellings

    @property
    def rows(self) -> Ints:
        """The model's row for each id, or -1."""
        if self._model is not None and (new_tokens := self.spellings[len(self._rows) :]):
            rows = self._model.words.find_all(new_tokens)
            if self._joiner:
                unknown_indices = np.flatnonzero(rows < 0)
                unknown_tokens = [new_tokens[index] for index in unknown_indices.tolist()]
                rows[unknown_indices] = _find_variant_rows(self._model, unknown_tokens)
            self._rows = np.append(self._rows, rows.astype(np.int32))
        return self._rows

    def list_words(self) -> list[str]:
        """The word for each id: the model's spelling, or the text's if it is out of vocabulary."""
        if self._model is None:
            return self.spellings
        words, rows = self._model.words, self.rows.tolist()
        return [words[row] if row >= 0 else token for token, row in zip(self.spellings, rows, strict=True)]

    def split_texts(self, texts: Sequence[str]) -> list[list[str]]:
        """The tokens of each text, spelled as in `list_words`."""
        ids, starts, _ = self.encode(texts)
        tokens = list(map(self.list_words().__getitem__, ids.tolist()))
        return [tokens[start:end] for start, end in pairwise(starts.tolist())]

    def encode(self, texts: Sequence[str]) -> TokenizedTexts:
        return _remove_sentinels(self.encode_bytes(_join_texts(texts)))

    def encode_ahead(self, batches: Iterable[Sequence[str]]) -> Generator[TokenizedTexts]:
        """`encode` each of `batches`, on two threads. Until this is closed, nothing else may be encoded."""
        with closing(self._encoder.encode_ahead(map(self._strip_tags, map(_join_texts, batches)))) as streams:
            yield from map(_remove_sentinels, map(self._join_phrases, streams))

    def encode_bytes(self, data: bytes) -> Ints:
        """The token ids of UTF-8 `data`, with `END_ID` for `END_SENTINEL` and `STOP_ID` for punctuation."""
        return self._join_phrases(self._encoder.encode(self._strip_tags(data)))

    def _strip_tags(self, data: bytes) -> bytes:
        if self._strips_tags and b"<" in data:
            return re.sub(_INLINE_TAG.encode(), b" ", re.sub(_BLOCK_TAG.encode(), STOP_SENTINEL, data))
        return data

    def _join_phrases(self, stream: Ints) -> Ints:
        return self._joiner.join_phrases(stream)[0] if self._joiner else stream

    def locate_tokens(self, text: str) -> list[tuple[int, int, int]]:
        """The start offset, end offset and id of each token of `text`."""
        if self._strips_tags:
            text = re.sub(f"{_BLANK_LINE}|{_BLOCK_TAG}", lambda match: ". ".ljust(len(match[0])), text)
            text = re.sub(_INLINE_TAG, lambda match: " " * len(match[0]), text)
        spans: list[tuple[int, int, int]] = []
        for chunk in re.finditer(r"\S+", text, re.ASCII):
            chunk_text, offset = chunk[0].translate(PUNCTUATION_MAP).lower(), 0
            for token in self._split(chunk[0]):
                # A token that is not a literal substring spans the rest of its chunk.
                start = chunk_text.find(token.translate(PUNCTUATION_MAP).lower(), offset)
                if start >= 0:
                    offset = end = start + len(token)
                else:
                    start, end = offset, len(chunk_text)
                spans.append((chunk.start() + start, chunk.start() + end, self._encoder.get_token_id(token)))
        starts, ends, ids = np.array(spans, np.int64).reshape(-1, 3).T
        stream, is_kept = self._joiner.join_phrases(ids) if self._joiner else (ids, None)
        if is_kept is not None:
            starts, ends = starts[is_kept], ends[np.roll(is_kept, -1)]
        token_spans = zip(starts.tolist(), ends.tolist(), stream.tolist(), strict=True)
        return [span for span in token_spans if span[2] > STOP_ID]


class LegacyTokenizer(Tokenizer):
    """The training tokenizer of qlsets 0.1, for resuming its checkpoints. It does not strip HTML tags."""

    def __init__(self, tokenize: TokenizerName) -> None:
        super().__init__(None, tokenize)
        self._split, self._strips_tags = create_legacy_splitter(tokenize), False
        lowercase = tokenize != "spaces"
        self._encoder = ChunkEncoder(self._split, lowercase, keep_alphanumeric=False, prefetch=None)
        self.token_ids = self._encoder.token_ids
