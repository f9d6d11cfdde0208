"""Reading JSON Lines, or a JSON list."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from qlsets.core.errors import InputFileError
from qlsets.io.reading import MAX_LINE_LENGTH, LineBlock, SourceFile

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')


class JsonBlock(NamedTuple):
    """Each line's value, or each item of a list, with the line on which it or its list starts."""

    values: list[Any]
    line_numbers: Sequence[int]
    progress: float


def read_json_values(source: SourceFile) -> Iterator[JsonBlock]:
    blocks = dropwhile(lambda block: all(map(str.isspace, block.lines)), source.read_lines(small_blocks=True))
    if (first_block := next(blocks, None)) is None:
        return
    path, all_blocks = source.path, chain([first_block], blocks)
    first_line = next(line.strip() for line in first_block.lines if not line.isspace())
    if first_line.startswith("[") or (first_line.startswith("{") and not first_line.endswith(("}", '"'))):
        value = decode_json(path, first_block.first_line_number, join_blocks(path, all_blocks))
        values = value if isinstance(value, list) else [value]
        yield JsonBlock(values, [first_block.first_line_number] * len(values), 1.0)
    else:
        yield from (_decode_lines(path, block) for block in all_blocks)


def _decode_lines(path: Path, block: LineBlock) -> JsonBlock:
    """Decode the lines as one list, which is twice as fast. After an error, decode each to locate it."""
    lines, first_line_number, progress = block
    line_numbers: Sequence[int] = range(first_line_number, first_line_number + len(lines))
    if any(map(str.isspace, lines)):
        line_numbers = [number for number, line in enumerate(lines, first_line_number) if not line.isspace()]
        lines = [line for line in lines if not line.isspace()]
    with suppress(InputFileError):
        values = decode_json(path, 0, f"[{','.join(lines)}]")
        if len(values) == len(lines):
            return JsonBlock(values, line_numbers, progress)
    values = [decode_json(path, number, line) for number, line in zip(line_numbers, lines, strict=True)]
    return JsonBlock(values, line_numbers, progress)


def join_blocks(path: Path, blocks: Iterable[LineBlock]) -> str:
    text = ""
    for block in blocks:
        text += "".join(block.lines)
        if len(text) > MAX_LINE_LENGTH:
            hint = "save it as CSV, or as JSON Lines with one object per line, which have no size limit"
            raise InputFileError(f"{path} is one value of more than {MAX_LINE_LENGTH:,} characters", hint)
    return text


def _parse_exact_float(text: str) -> float | str:
    """Return `text` itself if a float would round it, as for the id 12345678901234567.25."""
    number = float(text)
    return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else text


_DECODER = json.JSONDecoder(parse_float=_parse_exact_float, parse_constant=lambda _: None)


def decode_json(path: Path, line_number: int, text: str, decoder: json.JSONDecoder = _DECODER) -> Any:
    try:
        return decoder.decode(text.rstrip())
    except json.JSONDecodeError as error:
        message = f"{path}, line {line_number + error.lineno - 1}: this is not JSON ({error.msg})"
        raise InputFileError(message, "the file must hold one value, or an object on each line") from error
    except (ArithmeticError, RecursionError, ValueError) as error:
        message = f"{path}, line {line_number}: a value is too large or too deeply nested"
        raise InputFileError(message) from error
