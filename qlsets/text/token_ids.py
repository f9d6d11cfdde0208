"""Encoding text as a stream of token ids.

No token contains whitespace, so text is first split at whitespace into chunks. The splitter, which is slow,
runs once for each distinct chunk, and its result is cached.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np

from qlsets.core.arrays import Bools, Ints
from qlsets.core.threads import map_ahead
from qlsets.text.chunk_hashing import expand_ranges, hash_chunks, reserve_table
from qlsets.text.splitters import (
    FINAL_PUNCTUATION,
    LEADING_PUNCTUATION,
    MAX_TOKEN_LENGTH,
    STOP_TOKEN,
    TRAILING_PUNCTUATION,
    RuleSplitter,
    SplitFunction,
)
lazy from qlsets.text.kernels import assign_chunk_ids, expand_chunks

# These bytes are invalid in UTF-8, so no text contains them. As chunks, they encode to the two ids below.
END_SENTINEL, STOP_SENTINEL = b" \xff ", b" \xfe "
END_ID, STOP_ID = 0, 1
_BLOCK_SIZE = 1 << 19  # bytes encoded per call of a kernel
_MAX_CACHED_CHUNKS = 1 << 20
_MAX_CACHED_BYTES = 1 << 24  # of distinct chunks, which bounds the number of their tokens
# The kernels take 0.4 s to load, so a process encodes this many bytes with NumPy first. Most of that time
# is the import of numba: once that is done, the threshold is lower.
_KERNEL_THRESHOLD, _IMPORTED_KERNEL_THRESHOLD = 1 << 25, 1 << 23
_MIN_TABLE_INPUT = 1 << 16  # bytes; a smaller input does not justify allocating the hash table
_SPACE = re.compile(rb"\s|\Z")
_bytes_read = 0


def _get_kernel_threshold() -> int:
    return _IMPORTED_KERNEL_THRESHOLD if "numba" in sys.modules else _KERNEL_THRESHOLD


def announce_input_size(size: int) -> bool:
    """Declare `size` bytes of upcoming input, so that the kernels load early. True if they will be used."""
    global _bytes_read
    _bytes_read += size if size > _get_kernel_threshold() else 0
    return _bytes_read > _get_kernel_threshold() and size > _BLOCK_SIZE


def create_id_map() -> defaultdict[str, int]:
    """A mapping that assigns consecutive ids to new tokens, after `END_ID` and `STOP_ID`."""
    return defaultdict(count(2).__next__, {"": END_ID, STOP_TOKEN: STOP_ID})


def _list_new_keys(ids: dict[Any, int], known_count: int) -> list[Any]:
    """The keys of `ids` after the first `known_count`, in insertion order."""
    return list(islice(reversed(ids), len(ids) - known_count))[::-1]


def _build_byte_mask(characters: Iterable[str]) -> Bools:
    """Whether each byte value is one of the ASCII `characters`."""
    mask = np.zeros(256, bool)
    mask[[ord(character) for character in characters if character.isascii()]] = True
    return mask


_IS_ALPHANUMERIC = _build_byte_mask(filter(str.isalnum, map(chr, range(128))))


class _WordFinder:
    """Finds, in bulk, the chunks that `split` would return as one ASCII word between `STOP_TOKEN`s."""

    def __init__(self, split: SplitFunction) -> None:
        # Other splitters may keep punctuation, so only their alphanumeric chunks are words.
        self._is_leading, self._is_trailing, self._is_final = (
            _build_byte_mask(
                set(characters) - split.symbol_markers if isinstance(split, RuleSplitter) else ()
            )
            for characters in (LEADING_PUNCTUATION, TRAILING_PUNCTUATION, FINAL_PUNCTUATION)
        )

    def find_words(self, chunks: bytes, max_length: int) -> tuple[list[str], Bools, Bools, Bools]:
        """Strip the punctuation from each word in the space-terminated `chunks`, and leave the others whole.

        Returns the chunks, and masks of those that are words, that had a prefix and that had a suffix.
        """
        text = np.frombuffer(chunks, np.uint8)
        ends = np.flatnonzero(text == ord(" "))
        starts = np.append(0, ends[:-1] + 1)
        word_starts, word_ends = (
            starts + self._is_leading[text[starts]],
            ends - self._is_final[text[ends - 1]],
        )
        for _ in range(2):
            word_ends -= self._is_trailing[text[word_ends - 1]]
        symbol_offsets = np.flatnonzero(~_IS_ALPHANUMERIC.take(text))
        is_word = symbol_offsets[np.searchsorted(symbol_offsets, word_starts)] == word_ends
        is_word &= (word_starts < word_ends) & (word_ends - word_starts <= max_length)
        is_kept = np.ones(len(text), bool)
        is_kept[starts[has_prefix := is_word & (word_starts > starts)]] = False
        is_kept[expand_ranges(word_ends, (ends - word_ends) * is_word)] = False
        texts = text[is_kept].tobytes().decode(errors="surrogatepass").split(" ")[:-1]
        return texts, is_word, has_prefix, is_word & (word_ends < ends)


class _ChunkBlock(NamedTuple):
    """A block of `size` bytes as chunk ids. Those from `first_new_id` on are `new_chunks`."""

    chunk_ids: Ints
    first_new_id: int
    new_chunks: list[bytes]
    size: int
    use_kernels: bool


class _ChunkIndex:
    """Assigns ids to chunks, in order of first occurrence. When the index is full, the ids restart."""

    def __init__(self) -> None:
        self._clear_ids()

    def _clear_ids(self) -> None:
        self._chunk_ids = defaultdict(count(2).__next__, {END_SENTINEL.strip(): 0, STOP_SENTINEL.strip(): 1})
        self._table: Ints | None = None
        self._chunk_count, self._byte_count = 2, 0

    def iter_blocks(self, data: bytes) -> Iterator[_ChunkBlock]:
        global _bytes_read
        _bytes_read += len(data)
        start = 0
        while start < len(data):
            end = next(_SPACE.finditer(data, start + _BLOCK_SIZE)).start()
            if self._chunk_count > _MAX_CACHED_CHUNKS or self._byte_count > _MAX_CACHED_BYTES:
                self._clear_ids()
            is_large = self._table is not None or len(data) > _MIN_TABLE_INPUT
            use_kernels = is_large and _bytes_read > _get_kernel_threshold()
            if is_large:
                chunk_ids, new_chunks = self._lookup_in_table(data[start:end], use_kernels)
            else:
                chunk_ids = np.fromiter(map(self._chunk_ids.__getitem__, data[start:end].split()), np.intp)
                new_chunks = _list_new_keys(self._chunk_ids, self._chunk_count)
            yield _ChunkBlock(chunk_ids, self._chunk_count, new_chunks, end - start, use_kernels)
            self._chunk_count += len(new_chunks)
            self._byte_count += sum(map(len, new_chunks))
            start = end

    def _lookup_in_table(self, data: bytes, use_kernels: bool) -> tuple[Ints, list[bytes]]:
        # A block ends with the first chunk that reaches `_BLOCK_SIZE`.
        self._table = reserve_table(self._table, self._chunk_count + min(len(data), _BLOCK_SIZE) // 2 + 1)
        if self._chunk_ids:
            # The table assigns ids in the same order as the dict did.
            self._hash_chunks(b" ".join(self._chunk_ids), self._table, 0, use_kernels)
            self._chunk_ids.clear()
        chunk_ids, new_chunks = self._hash_chunks(data, self._table, self._chunk_count, use_kernels)
        return chunk_ids, new_chunks.split()

    @staticmethod
    def _hash_chunks(data: bytes, table: Ints, next_id: int, use_kernels: bool) -> tuple[Ints, bytes]:
        text = np.frombuffer(data + b" " * 8, np.uint8)
        if not use_kernels and (result := hash_chunks(text, table, next_id)):
            return result
        chunk_ids, new_chunks = np.empty(len(text) // 2, np.int64), np.empty_like(text)
        boundaries = np.empty(len(text), np.uint32)
        chunk_count, new_size = assign_chunk_ids(text, table, next_id, boundaries, chunk_ids, new_chunks)
        return chunk_ids[:chunk_count], new_chunks[:new_size].tobytes()


class ChunkEncoder:
    """Encodes text with `split`. `token_ids` assigns permanent ids, in order of first occurrence.

    With `keep_alphanumeric`, a word of ASCII letters and digits is one token, and `split` is not called.
    `prefetch` receives the other new chunks, joined by spaces, before they are split.
    """

    def __init__(
        self,
        split: SplitFunction,
        lowercase: bool,
        keep_alphanumeric: bool,
        prefetch: Callable[[str], None] | None,
    ) -> None:
        self._split, self._lowercase, self._prefetch = split, lowercase, prefetch
        self._max_unsplit_length = MAX_TOKEN_LENGTH * keep_alphanumeric
        self._word_finder = _WordFinder(split)
        self.token_ids: defaultdict[str, int] = create_id_map()
        self._spellings: list[str] = []
        self._index = _ChunkIndex()
        # The token ids of chunk i are _tokens[_starts[i]:_starts[i + 1]].
        self._starts: Ints = np.arange(3, dtype=np.int32)
        self._tokens: Ints = np.array([END_ID, STOP_ID], np.int32)

    @property
    def spellings(self) -> list[str]:
        """The token for each id."""
        self._spellings += _list_new_keys(self.token_ids, len(self._spellings))
        return self._spellings

    def encode(self, data: bytes) -> Ints:
        """The ids of the tokens and sentinels in the UTF-8 text `data`."""
        try:
            return self._encode_blocks(self._index.iter_blocks(data))
        except BaseException:
            self._index = _ChunkIndex()  # some chunks may have an id but no tokens yet
            raise

    def encode_ahead(self, texts: Iterable[bytes]) -> Generator[Ints]:
        """`encode` each of `texts`, while another thread hashes the chunks of the next ones."""
        index = _ChunkIndex()
        try:
            with closing(map_ahead(lambda data: list(index.iter_blocks(data)), texts, 1)) as block_lists:
                yield from map(self._encode_blocks, block_lists)
        finally:
            self._index = _ChunkIndex()

    def _encode_blocks(self, blocks: Iterable[_ChunkBlock]) -> Ints:
        id_blocks = [np.zeros(0, np.int32), *map(self._encode_block, blocks)]
        return id_blocks[1] if len(id_blocks) == 2 else np.concatenate(id_blocks)

    def _encode_block(self, block: _ChunkBlock) -> Ints:
        # If the chunk ids have restarted, this drops the tokens of the earlier chunks.
        self._starts = self._starts[: block.first_new_id + 1]
        self._tokens = self._tokens[: self._starts[-1]]
        self._cache_chunks(block.new_chunks)
        if block.use_kernels:
            result = np.empty(block.size + 1, np.int32)
            return result[: expand_chunks(block.chunk_ids, self._starts, self._tokens, result)]
        starts = self._starts.take(block.chunk_ids)
        return self._tokens.take(expand_ranges(starts, self._starts[1:].take(block.chunk_ids) - starts))

    def get_token_id(self, token: str) -> int:
        return self.token_ids[token.lower() if self._lowercase else token]

    def _cache_chunks(self, chunks: list[bytes]) -> None:
        if not chunks:
            return
        texts, is_word, has_prefix, has_suffix = self._word_finder.find_words(
            b" ".join(chunks) + b" ", self._max_unsplit_length
        )
        # As an array of objects, the words need no Python loop.
        words = np.array(texts, object)
        other_chunks = words[~is_word].tolist()
        if self._prefetch and other_chunks:
            self._prefetch(" ".join(other_chunks))
        token_lists = list(map(self._split, other_chunks))
        sizes = np.ones(len(words), np.intp)
        sizes[~is_word] = list(map(len, token_lists))
        tokens = words.repeat(sizes)
        tokens[(~is_word).repeat(sizes)] = np.fromiter(chain.from_iterable(token_lists), object)
        spellings = map(str.lower, tokens.tolist()) if self._lowercase else tokens.tolist()
        padded_sizes = sizes + has_prefix + has_suffix
        ends, ids = padded_sizes.cumsum(), np.full(padded_sizes.sum(), STOP_ID, np.int32)
        ids[expand_ranges(ends - padded_sizes + has_prefix, sizes)] = np.fromiter(
            map(self.token_ids.__getitem__, spellings), np.int32, len(tokens)
        )
        self._starts = np.append(self._starts, (len(self._tokens) + ends).astype(np.int32))
        self._tokens = np.append(self._tokens, ids)
