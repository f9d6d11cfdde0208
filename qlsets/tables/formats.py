"""The table of input formats: how each is recognized, and its reader or how to convert it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from qlsets.io import archives, document_text
from qlsets.io.json_records import JSON_START
from qlsets.io.reading import SourceFile
from qlsets.tables import record_readers
from qlsets.tables.sheet import ColumnRef, Sheet, TableChunk, open_delimited_sheet, open_workbook_sheet


class FileFormat(NamedTuple):
    """A format without a reader is refused, with the hint `conversion`.

    Attributes:
        extensions: Separated by spaces.
        magic_bytes: A regex for the start of the decompressed bytes.
        text_start: A regex for the start of the decoded text.
        open_sheet: Receives the columns that the caller expects, which help to locate the header.
    """

    description: str
    extensions: str = ""
    magic_bytes: bytes = b""
    text_start: str = ""
    open_sheet: Callable[[SourceFile, Sequence[ColumnRef]], Sheet] | None = None
    read_records: Callable[[SourceFile], Iterator[TableChunk]] | None = None
    extract_text: Callable[[SourceFile], str] | None = None
    iter_members: Callable[[Path], Iterator[archives.ArchiveMember]] | None = None
    conversion: str | None = None


WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PANDOC = "convert it to text, as in: pandoc FILE -t plain -o out.txt"
_TO_TABLE = "export its records as CSV, JSON Lines or Parquet"
_XML_PROLOG = r"\s*+(?:<\?xml[^>]*+>\s*+)?(?:<!--(?>.*?-->)\s*+)*+"

FILE_FORMATS = {
    # Prose or delimited text. A file with a workbook's extension but without its magic bytes is the latter.
    "text": FileFormat(
        "text",
        " ".join((".csv .tsv .tab", *WORKBOOK_SUFFIXES)),
        open_sheet=open_delimited_sheet,
        extract_text=document_text.extract_plain_text,
    ),
    # Tables. Word 97 files share the workbook's magic bytes, and .xlsx is recognized by its zip members.
    "workbook": FileFormat("a workbook", magic_bytes=rb"\xd0\xcf\x11\xe0", open_sheet=open_workbook_sheet),
    "json": FileFormat(
        "JSON", ".json .jsonl .ndjson", text_start=JSON_START.pattern, read_records=record_readers.read_json
    ),
    "parquet": FileFormat("Parquet", ".parquet", rb"PAR1\x15", read_records=record_readers.read_parquet),
    "arrow": FileFormat(
        "Arrow", ".arrow .arrows .feather", rb"ARROW1\0|\xff{4}..\0\0", read_records=record_readers.read_arrow
    ),
    "spss": FileFormat("SPSS data", ".sav .zsav", rb"\$FL[23]@", read_records=record_readers.read_spss),
    "stata": FileFormat("Stata data", ".dta", rb"<stata_dta>", read_records=record_readers.read_stata),
    # Documents.
    "docx": FileFormat("a Word document", ".docx", extract_text=document_text.extract_docx_text),
    "odt": FileFormat("an OpenDocument text", ".odt", extract_text=document_text.extract_odt_text),
    "pdf": FileFormat("a PDF", ".pdf", rb"%PDF-\d", extract_text=document_text.extract_pdf_text),
    "rtf": FileFormat("an RTF document", "", rb"\s*\{\\rtf", extract_text=document_text.extract_rtf_text),
    "html": FileFormat(
        "an HTML page",
        ".html .htm .xhtml",
        text_start=rf"{_XML_PROLOG}(?i:<!doctype html|<html[\s>])",
        extract_text=document_text.extract_html_text,
    ),
    "srt": FileFormat(
        "SubRip subtitles",
        ".srt",
        text_start=r"\s*+\d++\s++\d\d:\d\d:\d\d[,.]\d+ --> ",
        extract_text=document_text.extract_subtitle_text,
    ),
    "vtt": FileFormat(
        "WebVTT subtitles", ".vtt", text_start=r"WEBVTT\s", extract_text=document_text.extract_subtitle_text
    ),
    # Archives.
    "zip": FileFormat(
        "a zip archive", ".zip", rb"PK\x03\x04|PK\x05\x06", iter_members=archives.iter_zip_members
    ),
    "tar": FileFormat(
        "a tar archive", ".tar .tgz", rb".{257}ustar(?:\0|  \0)", iter_members=archives.iter_tar_members
    ),
    # Refused formats.
    "xml": FileFormat(
        "XML",
        ".xml .tei .rss .atom .svg .fodt",
        text_start=r"\s*+<\?xml\s",
        conversion=f"{_TO_TABLE}, for example with pandas.read_xml",
    ),
    "markup_workbook": FileFormat(
        "HTML or XML with a workbook's extension", conversion="open it in a spreadsheet, and save it as .xlsx"
    ),
    "twitter": FileFormat(
        "JavaScript from a Twitter archive",
        text_start=r"window\.YTD\.",
        conversion='delete the text before the first [, save it as .json, and add column="tweet.full_text"',
    ),
    "web_code": FileFormat(
        "JavaScript or CSS", ".js .css", conversion='select pages with a pattern such as "dir/*.html"'
    ),
    "doc": FileFormat(
        "a Word 97-2003 document",
        ".doc",
        conversion="save it as .docx, as in: soffice --convert-to docx FILE",
    ),
    "encrypted_docx": FileFormat(
        "a password-protected or Word 97-2003 document", conversion="save it as .docx, without a password"
    ),
    "presentation": FileFormat("a presentation", ".pptx .ppt .odp", conversion="export it as PDF"),
    "iwork": FileFormat(
        "an Apple Pages or Numbers file", ".pages .numbers", conversion="export it as .docx or .xlsx"
    ),
    "epub": FileFormat("an EPUB book", ".epub", conversion=_PANDOC),
    "latex": FileFormat("LaTeX source", ".tex", text_start=r"\s*+\\documentclass\b", conversion=_PANDOC),
    "notebook": FileFormat("a Jupyter notebook", ".ipynb", conversion=_PANDOC),
    "email": FileFormat(
        "e-mail or a MIME archive",
        ".eml .mbox .msg .mht .mhtml",
        conversion="save each message's body as text",
    ),
    "subtitles": FileFormat(
        "subtitles other than SubRip or WebVTT", ".ass .ssa .sbv .ttml", conversion="convert it to .srt"
    ),
    "bibliography": FileFormat(
        "a bibliography", ".bib .ris .nbib", conversion="export it as CSV from a reference manager"
    ),
    "treebank": FileFormat(
        "a CoNLL treebank", ".conll .conllu", conversion="save its sentences as text, one per line"
    ),
    "postscript": FileFormat(
        "PostScript", magic_bytes=rb"%!PS", conversion="convert it to PDF, as in: ps2pdf FILE"
    ),
    "sqlite": FileFormat("an SQLite database", magic_bytes=rb"SQLite format 3\0", conversion=_TO_TABLE),
    "r_data": FileFormat("R data", ".rds .rda .rdata", conversion="in R, save the data frame with write.csv"),
    "sas": FileFormat("SAS data or SPSS portable data", ".sas7bdat .xpt .por", conversion=_TO_TABLE),
    "pickle": FileFormat("a Python pickle", ".pkl .pickle", conversion=_TO_TABLE),
    "other_archive": FileFormat(
        "a 7z or RAR archive",
        magic_bytes=rb"7z\xbc\xaf|Rar!\x1a",
        conversion="extract it, and pass its directory",
    ),
    "binary": FileFormat("binary data", conversion="convert it to text or to a table, or leave it out"),
}
