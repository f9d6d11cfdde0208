"""Reading Excel and OpenDocument workbooks, and writing .xlsx."""

import datetime
import io
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched, chain, starmap
from pathlib import Path
from typing import Any, BinaryIO
lazy import html
lazy import traceback
lazy import zipfile
lazy from xml.etree import ElementTree

lazy import python_calamine as calamine
lazy import xlsxwriter
lazy from xlsxwriter.exceptions import FileSizeError
lazy from xlsxwriter.utility import xl_cell_to_rowcol

from qlsets.core.errors import InputFileError, QlsError, emit_warning, format_count, format_list
from qlsets.io.delimited import SAMPLE_ROW_COUNT, HeaderPredicate, RowBlock, drop_blank_rows
from qlsets.io.reading import open_raw
from qlsets.tables.cell_values import Cell, TypedText, convert_to_cell, format_cell_text
from qlsets.tables.frames import iter_typed_cells
from qlsets.tables.table import Table

# Excel's limits. It stores 15 significant digits of a number.
_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH, _MAX_INTEGER = 1_048_576, 16_384, 32_767, 10**15
_WORKBOOK_DATE = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?")
_DATE_COLUMN_WIDTH = 19
_BLOCK_CELL_COUNT = 1 << 16
_FORMAT_HINT = "save it as .parquet or .csv"
# The cell's reference and its formula. A formula whose value is the empty text has the type `str`.
_UNCOMPUTED_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3}\d+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*?(?:/>|>([^<]*)</f>)(?:<v\s*/>|<v></v>)?</c>'
)
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_ROW_SPAN = re.compile(rb'number-rows-spanned=(?!"1")')
# The nonzero return codes of xlsxwriter's write methods. It has then skipped or truncated the cell.
_WRITE_ERRORS = {
    -1: "is outside a workbook's row and column range",
    -2: f"exceeds a workbook's cell limit of {_MAX_CELL_LENGTH:,} UTF-16 code units",
}

# The row and column of its first cell, and of its last.
type _CellRange = tuple[tuple[int, int], tuple[int, int]]


def read_workbook(
    path: Path, matches_header: HeaderPredicate, sheet: str | int | None = None
) -> tuple[str, Iterator[RowBlock]]:
    """Return a sheet's name and rows.

    `sheet` is a name or a 1-based index among the visible sheets. By default it is the first visible sheet
    that satisfies `matches_header`, or else the first that has cells.
    """
    with open_raw(path, buffer_pipe=True) as file:
        content = file.read()
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = calamine.SheetVisibleEnum.Visible
        names = [metadata.name for metadata in workbook.sheets_metadata if metadata.visible == visible]
        if sheet is None:
            selected_sheet = _select_default_sheet(path, workbook, names, matches_header)
        else:
            name = _find_sheet_name(path, sheet, names if isinstance(sheet, int) else workbook.sheet_names)
            selected_sheet = _load_sheet(workbook, name)
    except calamine.CalamineError as error:
        hint = 'in the spreadsheet, save it as "CSV UTF-8"'
        raise InputFileError(f"cannot read {path} as a workbook: {error}", hint) from error
    if selected_sheet is None or not selected_sheet.start:
        return "", iter(())
    if formulas := _find_uncomputed_formulas(content, selected_sheet.name):
        subject = f"{path} has {format_count(len(formulas), 'formula')} without a stored value"
        emit_warning(f"{subject}, read as text; open it in a spreadsheet and save it to compute them")
    try:
        merged_ranges = selected_sheet.merged_cell_ranges
    except calamine.MergedCellsNotLoaded, calamine.MergedCellsNotSupported:
        merged_ranges = _find_ods_merged_ranges(content, selected_sheet.name)
    return selected_sheet.name, _read_rows(selected_sheet, formulas, merged_ranges)


def _load_sheet(workbook: Any, name: str) -> Any:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _find_sheet_name(path: Path, sheet: str | int, names: list[str]) -> str:
    for number, name in enumerate(names, 1):
        if sheet == number or (isinstance(sheet, str) and sheet.casefold() == name.casefold()):
            return name
    raise InputFileError(f"{path} has no sheet {sheet}", f"its sheets are {format_list(names, 30)}")


def _select_default_sheet(
    path: Path, workbook: Any, names: list[str], matches_header: HeaderPredicate
) -> Any:
    selected_sheet, is_match, filled_names = None, False, []
    for name in names:
        try:
            sheet = _load_sheet(workbook, name)
        except calamine.CalamineError:
            if selected_sheet is None:
                raise
            filled_names.append(name)
            continue
        if sheet.start:
            filled_names.append(name)
            if not is_match:
                is_match = matches_header(next(_read_rows(sheet, {}, [])).rows[:SAMPLE_ROW_COUNT])
                selected_sheet = sheet if is_match or selected_sheet is None else selected_sheet
    if selected_sheet is not None and len(filled_names) > 1:
        skipped_names = format_list([name for name in filled_names if name != selected_sheet.name])
        emit_warning(
            f"read the sheet {selected_sheet.name} of {path}, and not {skipped_names}; select one with sheet="
        )
    return selected_sheet


def _find_uncomputed_formulas(content: bytes, sheet_name: str) -> dict[tuple[int, int], str]:
    """Return an .xlsx sheet's formulas without a value, by row and column. calamine reads them as empty."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == sheet_name)
        relation_id = next(value for key, value in attributes.items() if key.endswith("}id"))
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(
            relation.attrib["Target"] for relation in relations if relation.get("Id") == relation_id
        )
        markup = archive.read(posixpath.join("/xl", target).lstrip("/"))
    except zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError:
        return {}
    return {
        xl_cell_to_rowcol(match[1].decode()): "=" + html.unescape((match[2] or b"").decode(errors="replace"))
        for match in (_UNCOMPUTED_FORMULA.finditer(markup) if b"<f" in markup else ())
    }


def _find_ods_merged_ranges(content: bytes, sheet_name: str) -> list[_CellRange]:
    """Return the first column of each range that spans rows in an .ods sheet. calamine reports none."""
    ranges: list[_CellRange] = []
    with suppress(zipfile.BadZipFile, KeyError, ValueError, ElementTree.ParseError):
        markup = zipfile.ZipFile(io.BytesIO(content)).read("content.xml")
        row_index = 0
        for _, element in ElementTree.iterparse(io.BytesIO(markup)) if _ODS_ROW_SPAN.search(markup) else ():
            if element.tag == f"{_ODS_TABLE}table":
                if element.get(f"{_ODS_TABLE}name") == sheet_name:
                    break
                ranges, row_index = [], 0
            elif element.tag == f"{_ODS_TABLE}table-row":
                column = 0
                for cell in element:
                    stop = column + int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
                    if (
                        last_row := row_index + int(cell.get(f"{_ODS_TABLE}number-rows-spanned", 1)) - 1
                    ) > row_index:
                        columns = range(column, min(stop, _MAX_COLUMNS))
                        ranges += [((row_index, index), (last_row, index)) for index in columns]
                    column = stop
                row_index += int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1))
                element.clear()
    return ranges


def _read_rows(
    sheet: Any, replacements: dict[tuple[int, int], Any], merged_ranges: list[_CellRange]
) -> Iterator[RowBlock]:
    """`replacements` are cells by row and column. Row numbers serve as line numbers."""
    merged_cells: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    # A merged cell belongs to each of its rows, in its first column, so that a title stays narrow.
    for (first_row, column), (last_row, _) in merged_ranges:
        if first_row < last_row:
            merged_cells[first_row].append((column, last_row))
    cells_by_row: defaultdict[int, dict[int, Any]] = defaultdict(dict)
    for (row_index, column), value in replacements.items():
        cells_by_row[row_index][column] = value
    # The rows start at the sheet's first row, and at its first column with a cell.
    first_column = min([sheet.start[1], *(column for _, column in replacements)])
    last_column = max([sheet.end[1], *(column for _, column in replacements)])
    padding = [None] * (sheet.start[1] - first_column), [None] * (last_column - sheet.end[1])
    width = last_column - first_column + 1
    active_merges: dict[int, tuple[int, Any]] = {}

    def convert_row(row_index: int, row: list[Any]) -> list[str]:
        row = padding[0] + row + padding[1]
        for column, value in cells_by_row.get(row_index, {}).items():
            row[column - first_column] = value
        for column, last_row in merged_cells.get(row_index, ()):
            if first_column <= column <= last_column:
                active_merges[column - first_column] = last_row, row[column - first_column]
        if row.count(None) == width:
            return []
        for index, (last_row, value) in active_merges.items():
            if row_index <= last_row:
                row[index] = value
        return [cell if type(cell) is str else _convert_to_text(cell) for cell in row]

    row_count = 0
    cell_rows = enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True))
    for batch in batched(starmap(convert_row, cell_rows), _BLOCK_CELL_COUNT // width + 1, strict=False):
        row_numbers = range(row_count + 1, row_count + len(batch) + 1)
        row_count += len(batch)
        yield drop_blank_rows(list(batch), row_numbers, row_count / (sheet.total_height + 1), width == 1)


def _convert_to_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, float) and value.is_integer() and abs(value) < _MAX_INTEGER:
        value = int(value)
    text = TypedText(format_cell_text(convert_to_cell(value)))
    text.value = value
    return text


def write_workbook(table: Table, file: BinaryIO) -> None:
    """Write each cell with an explicit type, so that no text becomes a formula, a link or a number."""
    if len(table) >= _MAX_ROWS or len(table.columns) > _MAX_COLUMNS:
        message = (
            f"a workbook holds {_MAX_ROWS - 1:,} rows of {_MAX_COLUMNS:,} columns, and this table is larger"
        )
        raise QlsError(message, _FORMAT_HINT)
    # xlsxwriter does no I/O here, because after a failure it leaves its temporary files in TMPDIR. It is
    # not used as a context manager either, which would serialize the workbook after an error or Ctrl-C.
    buffer = io.BytesIO()
    workbook = xlsxwriter.Workbook(buffer, {"in_memory": True})
    _add_worksheet(workbook, table)
    try:
        workbook.close()
    except BaseException as error:
        # The frames hold an open ZipFile, whose finalizer prints a traceback if `buffer` is closed first.
        traceback.clear_frames(error.__traceback__)
        if isinstance(error, FileSizeError):
            raise QlsError("the table exceeds a workbook's limit of 2 GiB of XML", _FORMAT_HINT) from error
        raise
    file.write(buffer.getvalue())


def _convert_to_date_cell(text: str | None) -> datetime.datetime | str | None:
    """`text` stays as it is if a workbook cannot store it: with a zone, with microseconds, or before 1901."""
    return (
        datetime.datetime.fromisoformat(text)
        if text and _WORKBOOK_DATE.fullmatch(text) and text >= "1901"
        else text
    )


def _add_worksheet(workbook: Any, table: Table) -> None:
    sheet = workbook.add_worksheet()
    # Excel parses a cell again when it is edited, unless its format is text.
    text_format = workbook.add_format({"num_format": "@"})
    date_format, time_format = (
        workbook.add_format({"num_format": code}) for code in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
    )
    sheet.freeze_panes(1, 0)

    def write_cell(row_index: int, column_index: int, cell: Cell | datetime.datetime) -> Any:
        if isinstance(cell, datetime.datetime):
            cell_format = date_format if cell.time() == datetime.time() else time_format
            return sheet.write_datetime(row_index, column_index, cell, cell_format)
        if isinstance(cell, bool):
            return sheet.write_boolean(row_index, column_index, cell)
        if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= _MAX_INTEGER):
            text = str(cell).encode(errors="backslashreplace").decode()
            return sheet.write_string(row_index, column_index, text, text_format)
        if cell is not None and math.isfinite(cell):
            return sheet.write_number(row_index, column_index, cell)
        # In a table of one column, an empty text distinguishes the row from a blank one.
        return sheet.write_string(row_index, column_index, "") if len(table.columns) == 1 else 0

    for column_index, (name, cells) in enumerate(zip(table.columns, table.cells, strict=True)):
        values: Iterable[Any] = iter_typed_cells(cells)
        if cells.content_type == "dates" and (cells.text_type is None or not cells.is_exported_as_written):
            # A spreadsheet shows a date that does not fit its column as ####.
            sheet.set_column(column_index, column_index, _DATE_COLUMN_WIDTH)
            values = map(_convert_to_date_cell, values)
        for row_index, cell in enumerate(chain([name], values)):
            if return_code := write_cell(row_index, column_index, cell):
                location = (
                    f"row {row_index} of {name}" if row_index else f"the name of column {column_index + 1}"
                )
                reason = _WRITE_ERRORS.get(return_code, f"was rejected by xlsxwriter with code {return_code}")
                raise QlsError(f"{location} {reason}", _FORMAT_HINT)
