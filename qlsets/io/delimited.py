"""Delimited text (CSV, TSV and similar): detecting the dialect, and parsing lines into rows."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, compress, islice, pairwise
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from qlsets.core.errors import InputFileError
from qlsets.io.escaping import is_comment
from qlsets.io.reading import MAX_LINE_LENGTH, LineBlock, SourceFile
from qlsets.io.regular_rows import FrameBlock, read_regular_blocks

# The separator and the header are detected from this many rows.
SAMPLE_ROW_COUNT = 200
# polars saves time per cell and not per character, and this many cells repay its import.
_MIN_POLARS_CELL_COUNT = 750_000
# In order of precedence for ties: commas also occur in prose and in numbers.
_SEPARATORS = "\t;,|、，"
NO_SEPARATOR = "\x1f"
_SEPARATOR_DECLARATION = re.compile(r"sep=([\t;,|])\s*")
# Surrounds a table that was copied from Markdown.
_CODE_FENCE = re.compile(r"```\w*\s*")
# R's `write.table` quotes each column name, and writes none for the column of row names.
_R_HEADER = re.compile(r'"[^"]*"(?:([ \t,;])"[^"]*")*\s*')
_R_ROW = re.compile(r'(?:"[^"]*"|[-\d.]+)([ \t,;])\S')
_QUOTE_HINT = (
    'remove a stray quotation mark, and inside a quoted cell write one as "". '
    "If the cell is correct, save the table as .xlsx or JSON Lines"
)

type TextRows = list[list[str]]
# Whether the header of the rows names a column that the caller expects.
type HeaderPredicate = Callable[[TextRows], bool]


class RowBlock(NamedTuple):
    """Non-blank rows, the line on which each starts, and the fraction of the file read so far."""

    rows: TextRows
    line_numbers: Sequence[int]
    progress: float = 1.0


class TextDialect(NamedTuple):
    separator: str
    width: int  # the most common number of cells in a row
    is_padded: bool = False  # a space follows each separator
    has_r_quoting: bool = False  # the first rows are quoted as by R's `write.table`
    is_always_quoted: bool = False  # each of the first data rows has a quoted cell


def parse_delimited(
    source: SourceFile, blocks: Iterator[LineBlock] | None, matches_header: HeaderPredicate | None
) -> tuple[TextDialect, Iterator[RowBlock | FrameBlock]]:
    """Return the dialect, and the rows below any leading comments, including titles and the header.

    The separator is detected from the content. One whose rows satisfy `matches_header` takes precedence.
    `blocks`, if given, replace the lines of `source`.
    """
    reads_source, blocks = blocks is None, blocks or source.read_lines(small_blocks=True)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    for lines, first_line_number, progress in blocks:
        start = next((index for index, line in enumerate(lines) if not _is_preamble(line)), None)
        if start is not None:
            if any(map(_CODE_FENCE.fullmatch, lines[:start])):
                lines = ["\n" if _CODE_FENCE.fullmatch(line) else line for line in lines]
            declaration = _SEPARATOR_DECLARATION.fullmatch(lines[start])
            start += bool(declaration)
            sample = list(islice(filter(str.strip, lines[start:]), SAMPLE_ROW_COUNT))
            separator = declaration[1] if declaration else None
            dialect = _detect_dialect(sample, separator, matches_header or (lambda _: False))
            if not (matches_header or separator) and _is_one_column(
                lines[start : start + 2], sample, dialect
            ):
                dialect = TextDialect(NO_SEPARATOR, 1)
            if start and _is_comment_like_row(lines[start - 1], dialect, matches_header):
                start -= 1
            first_block = LineBlock(lines[start:], first_line_number + start, progress)
            all_blocks: Iterator[LineBlock | FrameBlock] = chain([first_block], blocks)
            if reads_source and _is_worth_polars(source, first_block, dialect):
                all_blocks = _substitute_frames(source, first_block, blocks, dialect)
            return dialect, _parse_blocks(source.path, all_blocks, dialect)
    return TextDialect(NO_SEPARATOR, 1), iter(())


def drop_blank_rows(
    rows: TextRows, line_numbers: Sequence[int], progress: float, keep_empty_cells: bool = False
) -> RowBlock:
    """With `keep_empty_cells`, a row of one empty text stays: a one-column file writes it as `""`."""
    if all(rows) and all(map(str.strip, map(itemgetter(0), rows))):
        return RowBlock(rows, line_numbers, progress)
    contents = ["".join(row).strip() or (keep_empty_cells and row == [""]) for row in rows]
    return RowBlock(list(compress(rows, contents)), list(compress(line_numbers, contents)), progress)


def _is_one_column(first_lines: list[str], sample: list[str], dialect: TextDialect) -> bool:
    """Whether one name is directly above cells such as `corn;grain`. Above numbers, it is a title."""
    return (
        dialect.separator in ",;|"
        and first_lines == sample[:2]
        and first_lines[0].strip().isidentifier()
        and not any(re.search(r"\d", line) for line in sample[1:])
    )


def _is_preamble(line: str) -> bool:
    return is_comment(line) or line.isspace() or _CODE_FENCE.fullmatch(line) is not None


def _is_comment_like_row(line: str, dialect: TextDialect, matches_header: HeaderPredicate | None) -> bool:
    """Whether `line` starts like a comment but is a row of full width, as `# of likes,text` is."""
    cells = line.rstrip().split(dialect.separator)
    has_full_width = len(cells) == dialect.width > 1 and all(cell[:1].strip() for cell in cells)
    return is_comment(line) and has_full_width and (matches_header is None or matches_header([cells]))


def _parse_sample(lines: list[str], separator: str, quotechar: str | None = '"') -> TextRows:
    rows = csv.reader(lines, delimiter=separator, quotechar=quotechar, skipinitialspace=True)
    try:
        return [row for row in rows if any(map(str.strip, row))]
    except csv.Error:
        return []


def _measure_fit(rows: TextRows, allow_ragged: bool = False) -> tuple[float, int]:
    """Return the fraction of `rows` that have the most common width above 1, and that width.

    With `allow_ragged`, the fraction includes every row of a width above 1.
    """
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not width_counts:
        return 0.0, 1
    width, row_count = width_counts.most_common(1)[0]
    return (width_counts.total() if allow_ragged else row_count) / len(rows), width


def _detect_dialect(lines: list[str], separator: str | None, matches_header: HeaderPredicate) -> TextDialect:
    if len(lines) > 1 and (header := _R_HEADER.fullmatch(lines[0])) and (row := _R_ROW.match(lines[1])):
        has_single_column = header[1] is None and lines[1].startswith('"1"')
        if header[1] == row[1] or has_single_column:
            return TextDialect(row[1], _measure_fit(_parse_sample(lines[1:], row[1]))[1], has_r_quoting=True)
    text = "".join(lines)
    samples = {char: _parse_sample(lines, char) for char in separator or _SEPARATORS if char in text}
    fits = {char: _measure_fit(rows) for char, rows in samples.items()}
    if "\t" in fits:
        # Prose contains no tabs, so they are separators even in ragged rows.
        unquoted_rows = _parse_sample(lines, "\t", quotechar=None)
        fraction = max(_measure_fit(rows, allow_ragged=True)[0] for rows in (unquoted_rows, samples["\t"]))
        fits["\t"] = fraction, max(_measure_fit(unquoted_rows), fits["\t"], key=itemgetter(0))[1]
    # If the whole first line is an expected column name, the commas below it are punctuation.
    if separator is None and not matches_header([[line.strip().strip('"')] for line in lines[:1]]):
        candidates = (
            [char for char, rows in samples.items() if matches_header([row for row in rows if len(row) > 1])]
            or [char for char in fits if fits[char][0] >= 0.5]
            or [char for char, rows in samples.items() if _measure_fit(rows, allow_ragged=True)[0] > 0.5]
        )
        separator = max(candidates, key=lambda char: fits[char][0], default=None)
    if separator is None:
        return TextDialect(NO_SEPARATOR, 1)
    width = fits.get(separator, (0, 1))[1]
    full_lines = [line for line in lines if line.count(separator) == width - 1]
    space_counts = [line.count(separator + " ") for line in full_lines]
    # Some writers omit the space before a quoted cell.
    is_padded = max(space_counts, default=width - 1) == width - 1 and all(
        space_count + line.count(separator + '"') == width - 1
        for space_count, line in zip(space_counts, full_lines, strict=True)
    )
    is_always_quoted = all(f'"{separator}' in line for line in lines[1:])
    return TextDialect(separator, width, is_padded and separator != "\t", is_always_quoted=is_always_quoted)


def _is_worth_polars(source: SourceFile, first_block: LineBlock, dialect: TextDialect) -> bool:
    """polars takes UTF-8 with a separator of one byte, and has no rule for padding or for R's escapes."""
    cell_count = dialect.width * len(first_block.lines) / (first_block.progress or 1)
    return (
        source.encoding is None
        and dialect.separator.isascii()
        and not (dialect.is_padded or dialect.has_r_quoting or dialect.width == 1)
        and len(first_block.lines) > 2 * SAMPLE_ROW_COUNT
        and (cell_count >= _MIN_POLARS_CELL_COUNT or "polars" in sys.modules)
    )


def _substitute_frames(
    source: SourceFile, first_block: LineBlock, blocks: Iterator[LineBlock], dialect: TextDialect
) -> Iterator[LineBlock | FrameBlock]:
    """Yield the first lines, which may include titles, then the regular blocks, and then any other lines."""
    head_lines = first_block.lines[: 2 * SAMPLE_ROW_COUNT]
    # In a tab-delimited file, a quote in `head_lines` may turn out to be a literal.
    allow_quotes = dialect.separator != "\t" or not any('"' in line for line in head_lines)
    if allow_quotes:
        head_lines = head_lines[: _parse_lines(head_lines, dialect)[1][-1]]
    head = first_block._replace(lines=head_lines, progress=0.0)
    next_line_number = head.first_line_number
    skipped_line_count = next_line_number + len(head.lines) - 1
    results = read_regular_blocks(source, skipped_line_count, dialect.separator, dialect.width, allow_quotes)
    with closing(results):
        for result in results:
            if result is None:
                break
            if next_line_number == head.first_line_number:
                yield head
            block, next_line_number = result
            yield block
        else:
            if next_line_number > head.first_line_number:
                return
    for lines, first_line_number, progress in chain([first_block], blocks):
        if (offset := max(0, next_line_number - first_line_number)) < len(lines):
            yield LineBlock(lines[offset:], first_line_number + offset, progress)


def _parse_blocks(
    path: Path, blocks: Iterator[LineBlock | FrameBlock], dialect: TextDialect
) -> Iterator[RowBlock | FrameBlock]:
    """Most tab-separated files treat a quotation mark as a literal, but spreadsheets quote cells in them.

    So in those files quoting is on until a row is invalid under it. In others, such a row is an error.
    """
    is_lenient = dialect.separator in ("\t", NO_SEPARATOR) and not dialect.has_r_quoting
    find_quote_error = _find_literal_quote if is_lenient else _find_merged_rows
    is_quoting = True
    pending_lines: list[str] = []
    retry_length = 0
    for block, following_block in pairwise(chain(blocks, [None])):
        assert block
        if isinstance(block, FrameBlock):
            yield block
            continue
        has_more_lines = isinstance(following_block, LineBlock)
        first_line_number = block.first_line_number - len(pending_lines)
        lines, pending_lines = pending_lines + block.lines, []
        if has_more_lines and retry_length and sum(map(len, lines)) <= retry_length:
            pending_lines = lines
            continue
        retry_length = 0
        # Without quotes, `str.split` gives the same rows as the csv module, and is faster for long cells.
        if is_quoting and (dialect.is_padded or '"' in "".join(lines)):
            rows, starts, reached_end = _parse_lines(lines, dialect)
            if dialect.has_r_quoting and starts[-1] < len(lines):
                # R writes a quotation mark inside a cell as \".
                retry_result = _parse_lines([line.replace('\\"', '""') for line in lines], dialect)
                if retry_result[1][-1] > starts[-1] or retry_result[2]:
                    rows, starts, reached_end = retry_result
            if reached_end and has_more_lines and sum(map(len, lines[starts[-1] :])) <= MAX_LINE_LENGTH:
                lines, pending_lines = lines[: starts[-1]], lines[starts[-1] :]
                # An incomplete row is parsed again when its length has doubled. Once per block is quadratic.
                retry_length = min(2 * sum(map(len, pending_lines)), MAX_LINE_LENGTH)
            error_index = find_quote_error(lines, rows, starts, dialect)
            if error_index is None and starts[-1] == len(lines):
                line_numbers: Sequence[int] = range(first_line_number, first_line_number + len(lines))
                if len(rows) < len(lines):
                    line_numbers = [first_line_number + start for start in starts[:-1]]
                yield drop_blank_rows(rows, line_numbers, block.progress, keep_empty_cells=dialect.width == 1)
                continue
            if not is_lenient:
                message = "a quoted cell is not terminated correctly, or encloses the rows below"
                line_number = first_line_number + (starts[-1] if error_index is None else error_index)
                raise InputFileError(f"{path}, line {line_number}: {message}", _QUOTE_HINT)
            is_quoting, lines, pending_lines = False, lines + pending_lines, []
        rows = [line.rstrip("\r\n").split(dialect.separator) for line in lines]
        yield drop_blank_rows(rows, range(first_line_number, first_line_number + len(lines)), block.progress)


def _parse_lines(lines: list[str], dialect: TextDialect) -> tuple[TextRows, list[int], bool]:
    """Return the rows before any syntax error, their `starts`, and whether all `lines` were consumed.

    `starts` has the index in `lines` of each row, and then the index after the last row.
    """
    reader = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=dialect.is_padded, strict=True)
    rows, starts = [], [0]
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    return rows, starts, reader.line_num == len(lines)


def _find_literal_quote(
    lines: list[str], rows: TextRows, starts: list[int], dialect: TextDialect
) -> int | None:
    """Return the start of the first row whose lines have full width only if its quotes are literals."""
    width = dialect.width
    if width > 1 and (len(rows) < starts[-1] or min(map(len, rows), default=width) < width):
        for row, (start, stop) in zip(rows, pairwise(starts), strict=True):
            widths = [line.count(dialect.separator) + 1 for line in lines[start:stop]]
            if widths[0] == width and (len(row) < width or (len(widths) > 1 and {*widths} == {width})):
                return start
    return None


def _find_merged_rows(
    lines: list[str], rows: TextRows, starts: list[int], dialect: TextDialect
) -> int | None:
    """Return the start of the first row that is valid CSV only because two stray quotes enclose other rows.

    Each of its lines then has full width, and a first or last cell that resembles those of other rows.
    """
    separator, width = dialect.separator, dialect.width
    if len(rows) == starts[-1]:
        return None
    multiline_rows = [range(start, stop) for start, stop in pairwise(starts) if stop - start > 1]
    candidates = [
        indices
        for indices in multiline_rows
        if all(lines[index].count(separator) >= width - 1 for index in indices)
    ]
    # In prose a comma is followed by a space, or is inside a number such as 1,200 or 1,5.
    prose_start = re.compile(r" |\d{3}\b" if width > 2 else r" |\d")
    for key_index in (0, -1) if candidates else ():
        other_keys = {row[key_index] for row in rows if row and "\n" not in row[key_index]}
        other_shapes = set(map(_compute_shape, other_keys))
        for indices in candidates:
            split_lines = [lines[index].rstrip("\r\n").split(separator) for index in indices]
            keys = [cells[key_index] for cells in split_lines]
            cells_after_separator = [cells[key_index or 1] for cells in split_lines[1:]]
            is_increasing = all((len(left), left) < (len(right), right) for left, right in pairwise(keys))
            shapes = set(map(_compute_shape, keys))
            are_ids = is_increasing and len(shapes) == 1 and "0" in _compute_shape(keys[0])
            are_labels = other_keys.issuperset(keys) and all(key[:1].isalpha() for key in keys)
            is_certain = (are_ids or are_labels) and not any(map(prose_start.match, cells_after_separator))
            # Names and scores are weaker evidence. They require more than one separator, and that every
            # multiline row is a candidate.
            is_likely = (
                len(candidates) == len(multiline_rows)
                and len(indices) + width > 4
                and shapes <= other_shapes
                and not any(cell.startswith(" ") for cell in cells_after_separator)
            )
            if is_certain or is_likely:
                return indices.start
    return None


def _compute_shape(cell: str) -> str:
    """Reduce `cell` to character classes: `Ann` and `Bo` give `a`, and `R_17` and `f3a` give `0`."""
    return re.sub(r"\w+", lambda match: "a" if match[0].isalpha() else "0", cell)
