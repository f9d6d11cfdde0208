"""Tokenizing with a second set of symbols, by re-encoding only the texts that the difference affects."""

import re
from collections.abc import Sequence

import numpy as np

from qlsets.core.arrays import Ints
from qlsets.text.chunk_hashing import expand_ranges
from qlsets.text.splitters import unescape_entities
from qlsets.text.tokenizer import TokenizedTexts, Tokenizer


class SymbolVariant:
    """Gives the tokens of `tokenizer`, with the ids of `base`. The two may differ only in their symbols."""

    def __init__(self, base: Tokenizer, tokenizer: Tokenizer) -> None:
        self._base, self._tokenizer = base, tokenizer
        self._base_ids: Ints = np.zeros(0, np.int32)
        base_symbols, symbols = base.symbols or frozenset(), tokenizer.symbols or frozenset()
        # Whether an alphanumeric symbol matches depends on the other symbols' markers.
        literals = (base_symbols ^ symbols) | set(filter(str.isalnum, symbols))
        # In a case-insensitive pattern, the Turkish ı also matches i.
        self._search = re.compile("|".join(map(re.escape, sorted(literals))).replace("ı", "i")).search

    def _may_differ(self, text: str) -> bool:
        """Outside ASCII, a symbol has too many spellings to search for."""
        text = unescape_entities(text)
        return not text.isascii() or self._search(text.lower()) is not None

    def encode(self, texts: Sequence[str], base_tokens: TokenizedTexts) -> TokenizedTexts:
        """The tokens of `texts`, given `base.encode(texts)`."""
        if not (indices := [index for index, text in enumerate(texts) if self._may_differ(text)]):
            return base_tokens
        tokens = self._tokenizer.encode([texts[index] for index in indices])
        new_spellings = self._tokenizer.spellings[len(self._base_ids) :]
        new_ids = np.fromiter(map(self._base.token_ids.__getitem__, new_spellings), np.int32)
        self._base_ids = np.append(self._base_ids, new_ids)
        starts, sizes = base_tokens.starts[:-1].copy(), np.diff(base_tokens.starts)
        starts[indices], sizes[indices] = len(base_tokens.ids) + tokens.starts[:-1], np.diff(tokens.starts)
        offsets = expand_ranges(starts, sizes)
        return TokenizedTexts(
            np.append(base_tokens.ids, self._base_ids.take(tokens.ids)).take(offsets),
            np.append(0, sizes.cumsum()),
            np.append(base_tokens.boundaries, tokens.boundaries).take(offsets),
        )
