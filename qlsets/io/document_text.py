"""The text of a document file, without its markup. A blank line separates paragraphs."""

import io
import re
import threading
from collections.abc import Iterator
from itertools import groupby
lazy import zipfile
lazy from xml.etree import ElementTree

lazy import mammoth
lazy import pypdfium2
lazy import turbohtml
lazy import webvtt
lazy from striprtf.striprtf import rtf_to_text

from qlsets.core.errors import InputFileError, emit_warning, format_list, require_extra
from qlsets.io.archives import MAX_MARKUP_SIZE
from qlsets.io.reading import MAX_LINE_LENGTH, SourceFile, open_raw

# Each captures the two characters before a hyphen, and the letters after it. A leading literal is fastest.
_LINE_END_HYPHEN = re.compile(r"-(?<=(\S[^\W\d_])-)[ \t]*+\n[ \t]*+([^\W\d_]+)")
_INLINE_HYPHEN = re.compile(r"-(?<=(\S[^\W\d_])-)([^\W\d_]+)")
# The local names of the OpenDocument elements that are not displayed, and of those that end in whitespace.
_ODT_HIDDEN_TAGS = {"annotation", "binary-data", "desc", "forms", "note-citation", "title", "tracked-changes"}
_ODT_SEPARATORS = {"p": "\n\n", "h": "\n\n", "line-break": "\n", "s": " ", "tab": "\t"}
# PDFium is not thread-safe.
_pdfium_lock = threading.Lock()


def join_hyphenated_words(text: str) -> str:
    """Join each word that is hyphenated at a line end. A compound that occurs elsewhere keeps its hyphen."""
    if not text.isascii():
        text = text.replace("\xad\n", "-\n").replace("\u2010\n", "-\n")
    if not _LINE_END_HYPHEN.search(text):
        return text
    compounds = set(_INLINE_HYPHEN.findall(text))

    def join_parts(match: re.Match[str]) -> str:
        left, right = match.groups()
        is_compound = (left, right) in compounds or right.istitle() or left[-1].isupper() != right.isupper()
        return "-" * is_compound + right

    return _LINE_END_HYPHEN.sub(join_parts, text)


def extract_plain_text(source: SourceFile) -> str:
    return source.read_text(MAX_LINE_LENGTH + 1)


def extract_html_text(source: SourceFile) -> str:
    """Without `encoding`, the page is decoded as a browser would decode it."""
    content = source.read_bytes(MAX_MARKUP_SIZE)
    return _render_html(content.decode(source.encoding).lstrip("\ufeff") if source.encoding else content)


def _render_html(markup: str | bytes, hidden_selector: str = "noscript, [hidden]") -> str:
    require_extra("turbohtml", "documents")
    document = turbohtml.parse(markup, positions=False)
    document.remove(hidden_selector)
    # `to_text` would add list numbers, and would put a table's cells side by side.
    for element in document.select("ol, ul, li, table, caption, thead, tbody, tfoot, tr, th, td"):
        element.tag = "div"
    return document.to_text()


def extract_docx_text(source: SourceFile) -> str:
    """mammoth's `extract_raw_text` omits footnotes, and joins the words around a line break."""
    require_extra("mammoth", "documents")
    with open_raw(source.path, buffer_pipe=True) as file:
        markup = mammoth.convert_to_html(file, convert_image=lambda _: [], include_embedded_style_map=False)
    return _render_html(markup.value, 'a[href^="#footnote-"], a[href^="#endnote-"]')


def extract_odt_text(source: SourceFile) -> str:
    with open_raw(source.path, buffer_pipe=True) as file:
        root = ElementTree.fromstring(zipfile.ZipFile(file).read("content.xml"))
    notes: list[ElementTree.Element] = []

    def iter_strings(element: ElementTree.Element) -> Iterator[str]:
        yield (element.text or "").replace("\n", " ")
        for child in element:
            if (tag := child.tag.rpartition("}")[2]) == "note-body":
                notes.append(child)
            elif tag not in _ODT_HIDDEN_TAGS:
                yield from iter_strings(child)
            yield _ODT_SEPARATORS.get(tag, "") + (child.tail or "").replace("\n", " ")

    # Iterating over the body fills `notes`.
    text = "".join(iter_strings(root)) + "".join(string for note in notes for string in iter_strings(note))
    return "\n".join(line.strip(" ") for line in text.strip().split("\n"))


def extract_rtf_text(source: SourceFile) -> str:
    """RTF declares its own code page. striprtf appends a link's target, and ends a table cell with `|`."""
    encoding = source.encoding or "cp1252"
    text = rtf_to_text(source.read_bytes(MAX_MARKUP_SIZE).decode(encoding, "replace"), encoding)
    text = re.sub(r'\("(?:https?|mailto):[^"\s]*+"\)', "", text)
    return re.sub(r"[|\n]++", "\n\n", text)


def extract_pdf_text(source: SourceFile) -> str:
    require_extra("pypdfium2", "documents")
    pages: list[str] = []
    scanned_pages: list[str] = []
    with _pdfium_lock, open_raw(source.path, buffer_pipe=True) as file, pypdfium2.PdfDocument(file) as pdf:
        length = 0
        for page in pdf:
            pages.append(text := page.get_textpage().get_text_range())
            if not text.strip() and any(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])):
                scanned_pages.append(str(len(pages)))
            page.close()
            if (length := length + len(text)) > 2 * MAX_LINE_LENGTH:
                break
    hint = "if it is a scan, add a text layer with OCR, as in: ocrmypdf --skip-text in.pdf out.pdf"
    if not any(map(str.strip, pages)):
        raise InputFileError(f"{source.path} is a PDF with no text", hint)
    if scanned_pages:
        emit_warning(f"{source.path} has only images on page {format_list(scanned_pages)}; {hint}")
    # PDFium replaces a hyphen and the line break after it by U+FFFE.
    return "\n".join(pages).replace("\r\n", "\n").replace("\ufffe", "-\n")


def extract_subtitle_text(source: SourceFile) -> str:
    source.read_bytes(MAX_MARKUP_SIZE)  # checks the size
    if not (text := source.read_text(MAX_MARKUP_SIZE).lstrip()):
        return ""
    subtitles = webvtt.from_buffer(io.StringIO(text), source.format)
    if subtitles.parse_issues:
        issues = format_list(list(map(str, subtitles.parse_issues)), 3)
        emit_warning(f"skipped malformed cues in {source.path}: {issues}")
    lines = [
        line for caption in subtitles.captions for line in map(str.strip, caption.text.splitlines()) if line
    ]
    # Automatic captions, which time each word, scroll: each cue repeats a line of the previous one.
    if re.search(r"<\d\d:[\d:.]+><c>", text):
        lines = [line for line, _ in groupby(lines)]
    return "\n".join(lines)
