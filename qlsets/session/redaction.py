"""Source text reduced to the statements that a pickle needs, without comments."""

import re
from collections.abc import Iterable
from dataclasses import replace

from qlsets.core.spans import SourceSpan, SourceText
from qlsets.language.syntax.parser import iter_tokens
from qlsets.language.syntax.set_literal import iter_literal_tokens

_COMMENT = re.compile(r"#.*")


def _strip_comments(text: str) -> str:
    fragments, offset = [], 0
    for token in iter_tokens(text) if "#" in text else ():
        # A comment runs to the end of its line, so removing it moves no token to another column.
        fragments.append(_COMMENT.sub("", text[offset : token.start]))
        literal = text[token.start : token.end]
        if token.terminal == "SET":
            item_texts = (item.text for item in iter_literal_tokens(literal) if item.kind != "comment")
            literal = literal[0] + "".join(item_texts) + literal[-1]
        fragments.append(literal)
        offset = token.end
    return "".join(fragments) + _COMMENT.sub("", text[offset:])


def redact_source(source: SourceText, spans: Iterable[SourceSpan]) -> SourceText:
    """`source` with only the statements at `spans`, each on its original line and column.

    The directory becomes absolute, since another process may have another working directory.
    """
    fragments, offset = [], 0
    for start, end in sorted((span.start, span.end) for span in spans):
        gap = source.text[offset:start]
        if line_count := gap.count("\n"):
            fragments.append("\n" * line_count + " " * len(gap.rpartition("\n")[2]))
        else:
            fragments.append((";" if offset else "").ljust(len(gap)))
        fragments.append(source.text[start:end])
        offset = end
    return replace(source, text=_strip_comments("".join(fragments)), directory=source.directory.absolute())
