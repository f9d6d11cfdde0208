"""A corpus, read once and stored in a temporary file as word ids."""

import hashlib
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from qlsets.core.arrays import Ints
from qlsets.core.errors import QlsError, format_count
from qlsets.core.memory import require_memory
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import map_ahead
from qlsets.text.normalization import URL_OR_EMAIL, TokenizerName
from qlsets.text.phrases import TokenizerModel
from qlsets.text.segmenters import is_unsegmented
from qlsets.text.token_ids import END_ID, END_SENTINEL, STOP_ID, create_id_map
from qlsets.text.tokenizer import LegacyTokenizer, Tokenizer
from qlsets.training.options import TrainOptions
from qlsets.training.phrases import learn_phrases
from qlsets.training.repeats import learn_repeats
from qlsets.training.sources import (
    ConcatenatedSources,
    CorpusBlock,
    CorpusSource,
    describe_source,
    iter_corpus_files,
    read_blocks,
    read_prose,
)

__all__ = ["CURRENT_EDITION", "LINE_END", "ConcatenatedSources", "Corpus", "CorpusSource", "open_corpus"]
LINE_END = 0xFFFFFFFF  # the token that ends a line
# A checkpoint needs the encoding that it started with. Edition 1, of qlsets 0.1, has another tokenizer.
# Edition 2, of qlsets 0.2, keeps links, markup and hyphens at line ends, and has only two-word phrases.
CURRENT_EDITION = 3
_BATCH_SIZE = 1 << 20
_BYTES_PER_WORD = 150
# A list of single words has slightly more words than lines, because entries such as e-mail are split.
_MIN_WORDS_PER_LINE = 1.25
_CONTEXT_HINT = "words are learnt from their neighbours on a line; from Python, give sentences or token lists"


@dataclass
class Corpus:
    """`size` tokens, each an index into `words` (most frequent first) or `LINE_END`.

    `ends` has the end offset of each of the `ConcatenatedSources`. `tokenizer` is the name to record in the
    model, or None if the corpus was encoded as in qlsets 0.1.
    """

    name: str
    words: list[str]
    counts: Ints
    size: int
    _file: IO[bytes]
    ends: list[int] = field(default_factory=list)
    tokenizer: TokenizerName | None = None
    edition: int = CURRENT_EDITION
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self, start: int, stop: int, margin: int = 0) -> tuple[Ints, int, int]:
        """Tokens `start` to `stop` with `margin` more on each side, and the indices of those two bounds."""
        stop = min(stop, self.size)
        begin = max(0, start - margin)
        with self._lock:
            return _read_tokens(self._file, begin, min(self.size, stop + margin)), start - begin, stop - begin

    def read_blocks(self, starts: Ints, size: int, margin: int) -> tuple[Ints, Ints]:
        """A row of tokens for each of `starts`, as from `read`, and each row's start, stop and end index."""
        begins, stops = np.maximum(0, starts - margin), np.minimum(starts + size, self.size)
        tokens = np.empty((len(starts), size + 2 * margin), np.uint32)
        with self._lock:
            for row, begin in zip(tokens, begins.tolist(), strict=True):
                self._file.seek(4 * begin)
                self._file.readinto(row)  # type: ignore[attr-defined]
        ends = np.minimum(stops + margin, self.size)
        return tokens, np.column_stack([starts, stops, ends]) - begins[:, None]

    def compute_digest(self) -> str:
        digest = hashlib.sha256(repr(self.words).encode())
        for start in range(0, self.size, _BATCH_SIZE):
            digest.update(self.read(start, start + _BATCH_SIZE)[0].data)
        return digest.hexdigest()


@contextmanager
def open_corpus(
    source: CorpusSource,
    options: TrainOptions,
    parent: TokenizerModel | None = None,
    edition: int = CURRENT_EDITION,
    keep_repeats: bool = True,
) -> Iterator[Corpus]:
    """Encode `source`. Without `keep_repeats`, text that repeats within one source is kept once.

    With a `parent`, use that model's tokenizer and spellings, and keep its words regardless of `min_count`.
    """
    with _translate_disk_errors():
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    with file:
        builder = (_LegacyCorpusBuilder if edition == 1 else _CorpusBuilder)(file, options, parent, edition)
        for subsource in source if isinstance(source, ConcatenatedSources) else [source]:
            builder.add_source(subsource)
        if options.phrases:
            builder.join_phrases(is_second_pass=False)
            if edition > 2:
                builder.join_phrases(is_second_pass=True)
        name = describe_source(source)
        if not keep_repeats:
            builder.remove_repeats()
            name += ", without repeated text,"
        yield builder.build_corpus(name)


@contextmanager
def _translate_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "it takes 4 bytes for each word; set TMPDIR to a directory with more free space"
        raise QlsError(f"cannot write the encoded corpus: {error.strerror or error}", hint) from error


def _read_tokens(file: Any, start: int, stop: int) -> Ints:
    tokens = np.empty(stop - start, np.uint32)
    file.seek(4 * start)
    file.readinto(tokens)
    return tokens


def _write_tokens(file: IO[bytes], start: int, tokens: Ints) -> int:
    """Write `tokens` at token offset `start`, and return the offset after them."""
    with _translate_disk_errors():
        file.seek(4 * start)
        remaining_bytes = tokens.view(np.uint8).data
        while remaining_bytes:
            remaining_bytes = remaining_bytes[file.write(remaining_bytes) :]
    return start + len(tokens)


class _CorpusBuilder:
    """A corpus under construction: word ids in order of first occurrence, with `END_ID` and `STOP_ID`."""

    def __init__(
        self, file: IO[bytes], options: TrainOptions, parent: TokenizerModel | None, edition: int
    ) -> None:
        self._file, self._options, self._parent, self._edition = file, options, parent, edition
        self._tokenize = options.tokenize
        if parent is not None and options.tokenize == "words":
            self._tokenize = parent.tokenizer_name or "words"
        self._tokenizer = Tokenizer(
            parent, self._tokenize, lowercase=options.lowercase, keep_unknown_emoji=False
        )
        self._word_ids = self._tokenizer.token_ids if parent is None else create_id_map()
        self._word_id_by_token_id: Ints = np.array([END_ID, STOP_ID], np.int32)
        self._counts: Ints = np.zeros(2, np.int64)
        self._ends = [0]
        self._has_text = self._has_lists = False

    def _read_source(self, source: CorpusSource) -> Iterator[CorpusBlock]:
        return read_blocks(source, self._options, extracts_text=self._edition > 2)

    def _get_tokenizer_name(self) -> TokenizerName | None:
        return self._tokenize if self._has_text else "spaces"

    def _encode_block(self, block: CorpusBlock) -> Ints:
        tokenizer = self._tokenizer
        if isinstance(block, list):
            self._has_lists = True
            tokens: Ints = np.fromiter(map(tokenizer.token_ids.__getitem__, block), np.int32, len(block))
        else:
            self._has_text = True
            tokens = tokenizer.encode_bytes(block.encode(errors="surrogatepass").replace(b"\n", END_SENTINEL))
        if self._parent is None:
            return tokens
        known_count, words = len(self._word_id_by_token_id), self._parent.words
        keeps_case = self._has_lists or self._tokenize == "spaces" or not self._options.lowercase
        new_rows = tokenizer.rows[known_count:].tolist()
        new_words = [
            words[row] if row >= 0 else token if keeps_case else token.lower()
            for token, row in zip(tokenizer.spellings[known_count:], new_rows, strict=True)
        ]
        new_ids = np.fromiter(map(self._word_ids.__getitem__, new_words), np.int32)
        self._word_id_by_token_id = np.append(self._word_id_by_token_id, new_ids)
        return self._word_id_by_token_id[tokens]

    def _count_tokens(self, tokens: Ints) -> Ints:
        """Add `tokens` to the counts, and return them."""
        if len(self._counts) < (vocabulary_size := len(self._word_ids)):
            require_memory(vocabulary_size * _BYTES_PER_WORD, "the distinct words", "use less of the corpus")
            self._counts = np.append(self._counts, np.zeros(vocabulary_size, np.int64))
        np.add.at(self._counts, tokens, 1)
        return tokens

    def add_source(self, source: CorpusSource) -> None:
        name, size, word_count, line_count, last_token = describe_source(source), self._ends[-1], 0, 0, END_ID
        # This thread reads and decompresses, while a worker thread encodes.
        for tokens in map_ahead(self._encode_block, self._read_source(source), 1):
            sequence = np.append(np.int32(last_token), tokens[tokens != STOP_ID])
            is_word, last_token = sequence != END_ID, sequence[-1]
            word_count += int(np.count_nonzero(is_word[1:]))
            line_count += int(np.count_nonzero(is_word[:-1] > is_word[1:]))
            size = _write_tokens(self._file, size, tokens if self._options.phrases else sequence[1:])
            self._count_tokens(tokens)
            report_progress(Progress("reading", size, None, format_count(word_count, "word")))
        report_progress(Progress("reading", size, size, format_count(word_count, "word")))
        self._ends.append(size)
        self._check_segmentation(name)
        if not word_count:
            raise QlsError(f"{name} has 0 words")
        self._check_structure(name, word_count, line_count)

    def _get_vocabulary(self) -> tuple[list[str], Ints]:
        return list(self._word_ids)[2:], self._counts[2 : len(self._word_ids)]

    def _check_segmentation(self, name: str) -> None:
        if self._has_text and self._tokenize == "words" and is_unsegmented(*self._get_vocabulary()):
            hint = "use tokenize=japanese for Japanese, and tokenize=icu for the others"
            raise QlsError(f"{name} has no spaces between its words, as in Japanese, Chinese or Thai", hint)

    def _check_structure(self, name: str, word_count: int, line_count: int) -> None:
        """Reject a corpus whose tokens are sentences, or whose lines are single words."""
        if self._has_lists:
            words, counts = self._get_vocabulary()
            has_space = np.array([" " in word for word in words], bool)
            if 2 * counts[has_space].sum() > counts.sum():
                example = words[int(has_space.argmax())]
                hint = "give the sentences as plain strings, or join the words of a name with _"
                raise QlsError(f"most tokens of {name} are several words, such as {example!r:.60}", hint)
        if word_count < _MIN_WORDS_PER_LINE * line_count:
            subject = "no line" if word_count == line_count else "hardly any line"
            raise QlsError(f"{subject} of {name} has two words", _CONTEXT_HINT)

    def _iter_blocks(self, start: int, stop: int) -> Iterator[Ints]:
        """The tokens in [`start`, `stop`), in blocks that end at a line end where possible."""
        while start < stop:
            tokens = _read_tokens(self._file, start, min(stop, start + _BATCH_SIZE))
            tokens = tokens[: len(tokens) - int(np.argmax(tokens[::-1] == END_ID))]
            start += len(tokens)
            yield tokens

    def _rewrite_blocks(self, create_transform: Callable[[int, int], Callable[[Ints], Ints]]) -> None:
        """Replace each block by a transform of it, which must not be longer.

        `create_transform` is called for each source, with its start and stop offsets.
        """
        ends = [0]
        for start, stop in pairwise(self._ends):
            transform = create_transform(start, stop)
            ends.append(ends[-1])
            for tokens in self._iter_blocks(start, stop):
                ends[-1] = _write_tokens(self._file, ends[-1], transform(tokens))
                report_progress(Progress("preparing", ends[-1], self._ends[-1]))
        report_progress(Progress("preparing", 1, 1))
        self._ends = ends

    def _pop_word_counts(self) -> Ints:
        """Reset the counts, and return them with 0 for sentinels and links, which are not vocabulary."""
        counts, self._counts = self._counts[: len(self._word_ids)], np.zeros(2, np.int64)
        counts = np.pad(counts, (0, len(self._word_ids) - len(counts)))
        counts[: STOP_ID + 1] = 0
        if self._edition > 2 and self._get_tokenizer_name() != "spaces":
            match_link = re.compile(URL_OR_EMAIL).match
            counts[[i for word, i in self._word_ids.items() if not word.isalnum() and match_link(word)]] = 0
        return counts

    def join_phrases(self, is_second_pass: bool) -> None:
        blocks, counts = self._iter_blocks(0, self._ends[-1]), self._pop_word_counts()
        with _translate_disk_errors():
            join_block = learn_phrases(
                blocks, self._word_ids, counts, self._options.min_count, is_second_pass
            )
        self._rewrite_blocks(lambda *_: lambda tokens: self._count_tokens(join_block(tokens)))

    def remove_repeats(self) -> None:
        def create_transform(start: int, stop: int) -> Callable[[Ints], Ints]:
            with _translate_disk_errors():
                remove_repeats = learn_repeats(self._iter_blocks(start, stop), stop - start)
            return lambda tokens: self._count_tokens(remove_repeats(tokens))

        self._counts[:] = 0
        self._rewrite_blocks(create_transform)

    def build_corpus(self, name: str) -> Corpus:
        """Rewrite the file with frequency ranks as ids, and without rare words and empty lines."""
        words, min_count = list(self._word_ids), self._options.min_count
        counts = self._pop_word_counts()
        is_kept = counts >= max(1, min_count)
        if self._parent is not None:
            is_kept |= (counts > 0) & (self._parent.words.find_all(words) >= 0)
        if not is_kept.any():
            raise QlsError(
                f"min_count={min_count} leaves no words: "
                f"{name} has {format_count(int(counts.sum()), 'word')}, "
                f"{np.count_nonzero(counts):,} distinct, "
                f"and the most frequent occurs {format_count(int(counts.max()), 'time')}",
                "lower min_count, or use more text",
            )
        order = np.flatnonzero(is_kept)[np.argsort(-counts[is_kept], kind="stable")]
        dropped_id, after_break = LINE_END - 1, True
        rows = np.full(len(words), dropped_id, np.uint32)
        rows[END_ID], rows[order] = LINE_END, np.arange(len(order))

        def renumber_tokens(tokens: Ints) -> Ints:
            nonlocal after_break
            tokens = rows.take(tokens)
            tokens = tokens[tokens != dropped_id]
            is_break = np.append(after_break, tokens == LINE_END)
            after_break = is_break[-1]
            kept_tokens: Ints = tokens[~(is_break[1:] & is_break[:-1])]
            return kept_tokens

        self._rewrite_blocks(lambda *_: renumber_tokens)
        # A line takes one token more than its words.
        if self._ends[-1] == 2 * counts[order].sum():
            message = f"no line of {name} has two words that occur at least {format_count(min_count, 'time')}"
            raise QlsError(message, _CONTEXT_HINT)
        kept_words, tokenizer = [words[word_id] for word_id in order.tolist()], self._get_tokenizer_name()
        size, ends = self._ends[-1], self._ends[1:]
        return Corpus(name, kept_words, counts[order], size, self._file, ends, tokenizer, self._edition)


class _LegacyCorpusBuilder(_CorpusBuilder):
    """Encodes as qlsets 0.1 did: with its tokenizer, every file as prose, and no check of structure."""

    def __init__(
        self, file: IO[bytes], options: TrainOptions, _: TokenizerModel | None, edition: int
    ) -> None:
        super().__init__(file, options, None, edition)
        self._tokenizer = LegacyTokenizer(options.tokenize)
        self._word_ids = self._tokenizer.token_ids

    def _read_source(self, source: CorpusSource) -> Iterator[CorpusBlock]:
        if isinstance(source, str | os.PathLike):
            for file in iter_corpus_files(source if isinstance(source, Path) else Path(source)):
                yield from read_prose(file, self._options.encoding)
        else:
            yield from super()._read_source(source)

    def _get_tokenizer_name(self) -> None:
        return None

    def _check_structure(self, name: str, word_count: int, line_count: int) -> None:
        pass
