"""Detecting the format of an input file, and reading a file, directory, pattern or archive."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
lazy import mimetypes
lazy import zipfile
lazy from urllib.parse import unquote

from qlsets.core.errors import InputFileError, QlsError, format_count
from qlsets.io.archives import MAX_MARKUP_SIZE, check_unpacked_size, make_seekable
from qlsets.io.document_text import join_hyphenated_words
from qlsets.io.paths import find_files, get_extension
from qlsets.io.reading import MAX_LINE_LENGTH, SourceFile, decode_preview, decompress_stream, open_raw
from qlsets.tables.columns import Cells
from qlsets.tables.formats import FILE_FORMATS, WORKBOOK_SUFFIXES
from qlsets.tables.sheet import ColumnRef, Sheet, TableChunk, assign_origin
from qlsets.tables.table import Table, normalize_column_name

# A sheet, whose header has yet to be found, or the chunks of a format that names its columns.
type TableContent = Sheet | Iterator[TableChunk]

# This many bytes are read to detect a format. Fewer are decoded.
_HEAD_SIZE, _PREVIEW_SIZE = 1 << 16, 1 << 14
_FORMAT_BY_EXTENSION = {
    extension: name for name, format in FILE_FORMATS.items() for extension in format.extensions.split()
}
TABLE_SUFFIXES = tuple(
    extension
    for extension, name in _FORMAT_BY_EXTENSION.items()
    if FILE_FORMATS[name].open_sheet or FILE_FORMATS[name].read_records
)
_MAGIC_BYTES = re.compile(
    b"|".join(
        b"(?P<%b>%b)" % (name.encode(), format.magic_bytes)
        for name, format in FILE_FORMATS.items()
        if format.magic_bytes
    ),
    re.DOTALL,
)
_TEXT_START = re.compile(
    "|".join(
        f"(?P<{name}>{format.text_start})" for name, format in FILE_FORMATS.items() if format.text_start
    ),
    re.DOTALL,
)
# UTF-16 has NUL bytes too, but its readers report it with the hint to name the encoding.
_UTF16_START = re.compile(
    b"|".join([codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, rb"([^\0]\0){2}|(\0[^\0]){2}"])
)
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x1a]")
# Text may have a stray NUL. About a tenth of compressed data is control characters.
_MAX_CONTROL_FRACTION = 0.02
_RANDOM_ACCESS_FORMATS = {"zip", "workbook", "parquet", "arrow", "spss", "stata", "pdf"}
# The formats that are zip files, by the top directory of their main part, or by their `mimetype` member.
_FORMAT_BY_PACKAGE_TYPE = {
    "word": "docx",
    "xl": "workbook",
    "ppt": "presentation",
    "application/vnd.oasis.opendocument.text": "odt",
    "application/vnd.oasis.opendocument.spreadsheet": "workbook",
    "application/vnd.oasis.opendocument.presentation": "presentation",
    "application/epub+zip": "epub",
}
_PARTITION = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def detect_source(
    path: Path, encoding: str | None, sheet: str | int | None = None, *, may_be_pipe: bool = True
) -> SourceFile:
    """Detect the format of the file at `path`. One that has no reader is refused when it is opened."""
    with open_raw(path, buffer_pipe=may_be_pipe) as file:
        head = decompress_stream(file).read(_HEAD_SIZE)
    preview = decode_preview(head[:_PREVIEW_SIZE], encoding)
    name = _detect_format(head, preview, get_extension(path))
    if name in _RANDOM_ACCESS_FORMATS:
        path = make_seekable(path)
    if name == "zip":
        name = _detect_zip_format(path)
    if sheet is not None and name != "workbook" and not FILE_FORMATS[name].iter_members:
        raise InputFileError(f"{path} is not a workbook, so it has no sheet {sheet}", "omit sheet=")
    return SourceFile(path, name, encoding, sheet, preview, head if len(head) < _HEAD_SIZE else None)


def _detect_format(head: bytes, preview: str, extension: str) -> str:
    """Magic bytes take precedence, then the start of the text, then the extension."""
    name = _FORMAT_BY_EXTENSION.get(extension, "text")
    if magic_match := _MAGIC_BYTES.match(head):
        # Several formats are zip or OLE containers, which their extension tells apart.
        if magic_match.lastgroup == "workbook" and name == "docx":
            return "encrypted_docx"
        is_container = magic_match.lastgroup in ("workbook", "zip")
        return name if is_container and FILE_FORMATS[name].conversion else str(magic_match.lastgroup)
    if text_match := _TEXT_START.match(preview):
        if extension in WORKBOOK_SUFFIXES and text_match.lastgroup in ("html", "xml"):
            return "markup_workbook"
        # A table's cell may hold markup, an HTML page may start as XML does, and a notebook is JSON.
        is_decided = name in ("html", "notebook") or (extension in TABLE_SUFFIXES and not text_match["json"])
        return name if is_decided else str(text_match.lastgroup)
    may_be_binary = name == "text" and "\0" in preview and not _UTF16_START.match(head)
    if may_be_binary and len(_CONTROL_CHARACTER.findall(preview)) > 1 + _MAX_CONTROL_FRACTION * len(preview):
        return "binary"
    return name


def _detect_zip_format(path: Path) -> str:
    """Return the format of a zip file, after checking its unpacked size."""
    with open_raw(path, buffer_pipe=True) as file:
        try:
            archive = zipfile.ZipFile(file)
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            package_types = [name.partition("/")[0] for name in sizes if "[Content_Types].xml" in sizes]
            if "mimetype" in sizes:
                package_types.append(archive.open("mimetype").read(100).decode(errors="replace").strip())
        except zipfile.BadZipFile, RuntimeError, UnicodeError:
            # The reader of the format that the extension implies reports the damage.
            if (extension := get_extension(path)) in WORKBOOK_SUFFIXES:
                return "workbook"
            return _FORMAT_BY_EXTENSION[extension] if extension in (".docx", ".odt") else "zip"
    name = next(filter(None, map(_FORMAT_BY_PACKAGE_TYPE.get, package_types)), "zip")
    check_unpacked_size(path, sum(sizes.values()))
    if name in ("docx", "odt"):
        markup_size = sum(size for member, size in sizes.items() if member.endswith((".xml", ".rels")))
        check_unpacked_size(path, markup_size, MAX_MARKUP_SIZE)
    return name


def _build_refusal(source: SourceFile, expected: str) -> InputFileError:
    format = FILE_FORMATS[source.format]
    media_type = source.format == "binary" and mimetypes.guess_file_type(source.path)[0]
    description = format.description + (f" ({media_type})" if media_type else "")
    hint = format.conversion or (
        "extract it first" if format.iter_members else "save it as CSV or as plain text"
    )
    return InputFileError(f"{source.path} is {description}, not {expected}", hint)


def open_table(source: SourceFile, expected_columns: Sequence[ColumnRef]) -> TableContent:
    format = FILE_FORMATS[source.format]
    if format.open_sheet:
        return format.open_sheet(source, expected_columns)
    if format.read_records:
        return assign_origin(source.path, format.read_records(source))
    raise _build_refusal(source, "a table")


def read_document(source: SourceFile) -> str:
    """Return the text of a file that is one document."""
    format = FILE_FORMATS[source.format]
    if format.extract_text is None:
        raise _build_refusal(source, "prose")
    try:
        text = format.extract_text(source)
    except QlsError, MemoryError:
        raise
    except Exception as error:
        # The libraries raise many types of exception for a damaged file.
        raise InputFileError(f"cannot read {source.path} as {format.description}: {error}") from error
    if len(text) > MAX_LINE_LENGTH:
        hint = "divide it into smaller files, or score a text file by itself, so that each line is a document"
        raise InputFileError(
            f"{source.path} is one document of more than {MAX_LINE_LENGTH:,} characters", hint
        )
    return join_hyphenated_words(text)


class FileEntry(NamedTuple):
    """A file of a `FileSet`. It accounts for the set's progress from `start` to `start + fraction`.

    `column_names` is shared by the set's files. It has the first spelling of each normalized column name.
    """

    name: str
    file: SourceFile
    start: float
    fraction: float
    column_names: dict[str, str]

    def add_path_columns(self, table: Table, include_name: bool = True) -> Table:
        """Add the column `file`, and one for each partition directory of the form `year=2024`.

        A column takes the name that it had in an earlier file, as `ID` takes `id`.
        """
        keys = list(map(normalize_column_name, table.columns))
        if len(set(keys)) == len(keys):
            names = map(self.column_names.setdefault, keys, table.columns, strict=True)
            table = table.replace_columns(names, table.cells)
        if include_name:
            table = Table.from_columns(file=[self.name] * len(table)).concat_columns(table)
        partitions = {
            key: Cells.from_values([None if value == _NULL_PARTITION else unquote(value)] * len(table), "/")
            for key, value in _PARTITION.findall(self.name)
            if key not in table.columns
        }
        return table.concat_columns(Table(partitions, partitions.values())) if partitions else table


class FileSet:
    """The files of a directory, pattern or archive. `single_file` is set if `source` is any other file."""

    def __init__(self, source: Path, encoding: str | None, sheet: str | int | None = None) -> None:
        self.source, self._encoding, self._sheet = source, encoding, sheet
        self.paths = find_files(source)
        self.single_file: SourceFile | None = None
        self._is_one_file = self.paths == [source]
        if self._is_one_file:
            file = detect_source(source, encoding, sheet)
            self.single_file = None if FILE_FORMATS[file.format].iter_members else file
        elif (source / "_delta_log").is_dir():
            # Its directory also holds the files of earlier versions.
            hint = "export it as Parquet, for example with polars.read_delta"
            raise InputFileError(f"{source} is a Delta Lake table, not a Parquet directory", hint)

    def _iter_named_paths(self) -> Iterator[tuple[str, Path]]:
        root = self.source
        if not root.is_dir():
            root = Path(os.path.commonpath([path.parent for path in self.paths]))
            while "=" in root.name and not self._is_one_file:
                root = root.parent
        prefix = str(root / "*").removesuffix("*")
        return ((str(path).removeprefix(prefix).replace(os.sep, "/"), path) for path in self.paths)

    def read_each[T](self, read_entry: Callable[[FileEntry], Iterable[T]]) -> Iterator[T]:
        """Chain `read_entry` of each file. An archive counts as a directory, unless it is in an archive.

        Raises:
            InputFileError: After every file has been tried, with all the files that failed.
        """
        errors: list[InputFileError] = []
        column_names: dict[str, str] = {}

        def visit_file(name: str, path: Path, start: float, fraction: float, is_member: bool) -> Iterator[T]:
            try:
                file = detect_source(path, self._encoding, self._sheet, may_be_pipe=self._is_one_file)
                if is_member or not (iter_members := FILE_FORMATS[file.format].iter_members):
                    yield from (
                        item
                        for item in read_entry(FileEntry(name, file, start, fraction, column_names))
                        if not errors
                    )
                    return
                prefix = "" if self._is_one_file else f"{name}/"
                for index, member in enumerate(iter_members(file.path)):
                    step = fraction / member.member_count
                    yield from visit_file(prefix + member.name, member.path, start + index * step, step, True)
            except InputFileError as error:
                errors.append(InputFileError(error.message, error.hint))

        for index, (name, path) in enumerate(self._iter_named_paths()):
            yield from visit_file(name, path, index / len(self.paths), 1 / len(self.paths), False)
        if len(errors) > 1:
            message = f"cannot read {format_count(len(errors), 'file')} of {self.source}: "
            hints = dict.fromkeys(error.hint for error in errors if error.hint)
            raise InputFileError(
                message + "; ".join(error.message for error in errors), "; ".join(list(hints)[:5]) or None
            )
        if errors:
            raise errors[0]


def read_chunks(
    path: Path, column: ColumnRef | None, header: bool, encoding: str | None, sheet: str | int | None = None
) -> Iterator[TableChunk]:
    """Read a table, or those of a `FileSet`, in one or more chunks. The caller expects `column`."""

    def read_file(file: SourceFile) -> Iterator[TableChunk]:
        content = open_table(file, [column] if header and column else [])
        return content.iter_chunks(header) if isinstance(content, Sheet) else content

    def read_entry(entry: FileEntry) -> Iterator[TableChunk]:
        for table, line_numbers, progress in read_file(entry.file):
            # The names of a Parquet directory's parts mean nothing.
            table = entry.add_path_columns(table, include_name=entry.file.format != "parquet")
            yield TableChunk(table, line_numbers, entry.start + entry.fraction * progress)

    files = FileSet(path, encoding, sheet)
    return read_file(files.single_file) if files.single_file else files.read_each(read_entry)
