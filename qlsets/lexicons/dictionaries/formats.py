"""Detecting the non-tabular dictionary formats, and parsing those that are specific to one program."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn
lazy from xml.parsers import expat

from qlsets.core.errors import InputFileError, emit_warning, format_list
from qlsets.io.reading import SourceFile
from qlsets.lexicons.dictionaries.entries import DictionaryEntry, lowercase_capitals, parse_weight
from qlsets.lexicons.dictionaries.mappings import MAX_DEPTH, parse_json, parse_yaml


class DictionaryFormat(NamedTuple):
    """The keys of a format that `is_mapping` may be either categories or words."""

    name: str
    parse_text: Callable[[Path, str], list[DictionaryEntry]]
    is_mapping: bool = False


# A line that does not end in `)` has no description, and is matched without backtracking.
_LIWC_CATEGORY = re.compile(r"(\d+)[\s,]+(.++(?<!\))|.+?)(?:(?<!\s)\s+\(.*\))?")
_LIWC_DELIMITER = re.compile(r"(?<![^\r\n])[ \t]*%[ \t]*[\r\n]")
_WORDSTAT_ENTRY = re.compile(r"(.+?) \((-?[\d.]+)\)")
_SENTIWS_ENTRY = re.compile(r"([^|\t]+)\|[A-Z]+\t(-?[\d.]+)(?:\t(.*))?")
_YAML_START = re.compile(r"---|[\w .-]+:( +\[.*)?")
_LEXICODER_CATEGORY = re.compile(r"\+([^\W\d].*?)(#[0-9A-Fa-f]{6})?")
_MPQA_FIELD = re.compile(r"(?<!\S)(\w+)=(\S+)")


def detect_dictionary_format(source: SourceFile) -> DictionaryFormat | None:
    if source.format not in ("text", "json", "xml"):
        return None
    lines = [line.strip() for line in source.first_lines if not line.startswith("#")] or [""]
    # A pipe has no extension, so the content is checked too.
    extension = source.extension
    if source.format == "xml" or lines[0].startswith(("<?xml", "<dictionary")):
        return DictionaryFormat("Yoshikoder", _parse_yoshikoder) if "<dictionary" in "".join(lines) else None
    if lines[0] == "%" and (extension == ".dic" or len(_LIWC_DELIMITER.findall(source.preview)) > 1):
        return DictionaryFormat("LIWC .dic", _parse_liwc)
    if extension == ".cat" or (not extension and any(map(_WORDSTAT_ENTRY.fullmatch, lines))):
        return DictionaryFormat("WordStat .cat", _parse_wordstat)
    heading = _LEXICODER_CATEGORY.fullmatch(lines[0])
    if extension == ".lc3" or (heading and (heading[2] or not extension)):
        return DictionaryFormat("Lexicoder", _parse_lexicoder)
    if lines[0].startswith("type=") and "word1=" in lines[0]:
        return DictionaryFormat("MPQA", _parse_mpqa)
    if all(map(_SENTIWS_ENTRY.fullmatch, lines)):
        return DictionaryFormat("SentiWS", _parse_sentiws)
    if extension in (".yml", ".yaml") or (not extension and _YAML_START.fullmatch(lines[0])):
        return DictionaryFormat("YAML", parse_yaml, is_mapping=True)
    if source.format == "json" and lines[0].startswith("{") and not _is_json_lines(lines):
        return DictionaryFormat("JSON", parse_json, is_mapping=True)
    return None


def _is_json_lines(lines: list[str]) -> bool:
    """Whether the first line is a row of JSON Lines, and not a mapping of words or categories."""
    with suppress(ValueError, RecursionError):
        row = json.loads(lines[0])
        return len(lines) > 1 or any(key.lower() == "word" and type(row[key]) is str for key in row)
    return False


def _iter_content_lines(text: str) -> Iterator[tuple[int, str]]:
    numbered_lines = enumerate(re.split(r"\r\n?|\n", text), 1)
    return (
        (line_number, line.rstrip())
        for line_number, line in numbered_lines
        if line.strip() and line[:2] != "# "
    )


def _parse_liwc_header(path: Path, lines: Iterator[tuple[int, str]]) -> dict[str, list[str]]:
    """Return each category number's name, followed by its ancestors', which are indented by fewer tabs."""
    names: dict[str, list[str]] = {}
    ancestors: list[tuple[int, str]] = []
    headings = []
    next(lines)
    for _, line in lines:
        if line.strip() == "%":
            break
        indent = len(line) - len(line.lstrip("\t"))
        ancestors = [ancestor for ancestor in ancestors if ancestor[0] < indent][:MAX_DEPTH]
        if match := _LIWC_CATEGORY.fullmatch(line.strip()):
            ancestors.append((indent, match[2]))
            names[match[1].lstrip("0")] = [name for _, name in reversed(ancestors)]
        else:
            headings.append(line.strip()[:40])
    else:
        raise InputFileError(f"{path} has no entries", "a line with % alone ends the categories")
    if headings:
        emit_warning(f"skipped the headings of {path} that have no number: {format_list(headings)}")
    return names


def _parse_liwc(path: Path, text: str) -> list[DictionaryEntry]:
    """Parse numbered categories between two `%` lines, and then each entry with its numbers."""
    names = _parse_liwc_header(path, lines := _iter_content_lines(text))
    entries = [DictionaryEntry(categories[0], "") for categories in names.values()]
    conditional_words, undefined_codes = [], []
    for line_number, line in lines:
        line = line.strip()
        word, *code_fields = (
            line.split("\t", 1) if "\t" in line else re.split(r"(?<! ) +(?=\d+\b)", line, maxsplit=1)
        )
        # `<of>131/125` and `(02 134)125/464` branch on an adjacent word, and `(2) like` requires one.
        codes, condition_count = re.subn(r"(<[^<>]*>|\([^()]*\))\s*\d+(/\d+)?", "", "".join(code_fields))
        is_dependent = re.search(r"\(\w+\) | \(\w+\)", word) is not None
        if condition_count or is_dependent:
            conditional_words.append(word)
        if not code_fields:
            raise InputFileError(f"{path}, line {line_number}: {word[:40]} has no category")
        for code in [] if is_dependent else codes.replace(",", " ").split():
            if not code.isdigit():
                raise InputFileError(f"{path}, line {line_number}: no category has the number {code[:40]}")
            if code.lstrip("0") not in names:
                undefined_codes.append(f"{code[:40]} for {word[:40]}")
            entries += [DictionaryEntry(name, word) for name in names.get(code.lstrip("0"), ())]
    if conditional_words:
        word_list = format_list(conditional_words)
        emit_warning(f"skipped the rules of {path} that depend on a neighbouring word: {word_list}")
    if undefined_codes:
        emit_warning(f"skipped the undefined categories of {path}: {format_list(undefined_codes)}")
    return lowercase_capitals(entries)


def _remove_empty_parents(entries: list[DictionaryEntry]) -> list[DictionaryEntry]:
    parent_categories = {entry.category.rpartition(".")[0] for entry in entries}
    return [entry for entry in entries if entry.word or entry.category not in parent_categories]


def _parse_wordstat(path: Path, text: str) -> list[DictionaryEntry]:
    """Categories nest by indentation. An entry ends in its weight, and joins a phrase with `_`."""
    parents: list[tuple[int, str]] = []
    entries, rules = [], []
    for line_number, line in _iter_content_lines(text):
        indent, name = len(line) - len(line.lstrip()), line.strip()
        parents = [parent for parent in parents if parent[0] < indent]
        if name.startswith("@"):
            rules.append(name.split()[0])
        elif not (match := _WORDSTAT_ENTRY.fullmatch(name)):
            parents.append((indent, name))
            entries.append(DictionaryEntry(".".join(name for _, name in parents), ""))
        elif parents:
            category = ".".join(name for _, name in parents)
            entries.append(
                DictionaryEntry(category, match[1].replace("_", " "), parse_weight(path, match[2]))
            )
        else:
            raise InputFileError(f"{path}, line {line_number}: {name[:40]} is not under any category")
    if rules:
        emit_warning(f"skipped the rules of {path}: {format_list(rules)}")
    return lowercase_capitals(_remove_empty_parents(entries))


def _parse_sentiws(path: Path, text: str) -> list[DictionaryEntry]:
    """Each line has a lemma with its part of speech, a weight, and the inflected forms."""
    entries = []
    for line_number, line in _iter_content_lines(text):
        if not (match := _SENTIWS_ENTRY.fullmatch(line)):
            raise InputFileError(
                f"{path}, line {line_number}: expected word|TAG, a weight and the word's forms"
            )
        weight = parse_weight(path, match[2])
        entries += [DictionaryEntry("", word, weight) for word in [match[1], *(match[3] or "").split(",")]]
    return entries


def _parse_lexicoder(path: Path, text: str) -> list[DictionaryEntry]:
    """`+name`, with an optional colour such as `#AA0000`, starts a category. Each other line is an entry."""
    entries: list[DictionaryEntry] = []
    for line_number, line in _iter_content_lines(text):
        if (line := line.strip()).startswith("+"):
            entries.append(DictionaryEntry(re.sub(r"#[0-9A-Fa-f]{6}$", "", line[1:]), ""))
        elif entries:
            entries.append(DictionaryEntry(entries[-1].category, line))
        else:
            raise InputFileError(f"{path}, line {line_number}: {line[:40]} is not under any +category")
    return lowercase_capitals(entries)


def _parse_mpqa(path: Path, text: str) -> list[DictionaryEntry]:
    """Each line has `key=value` fields. The category of `word1` is its `priorpolarity`."""
    entries = []
    for line_number, line in _iter_content_lines(text):
        fields = dict(_MPQA_FIELD.findall(line))
        if "word1" not in fields or "priorpolarity" not in fields:
            raise InputFileError(f"{path}, line {line_number}: expected the fields word1 and priorpolarity")
        entries.append(DictionaryEntry(fields["priorpolarity"], fields["word1"]))
    emit_warning(
        f"ignored type, pos1 and stemmed1 in {path}: a word matches as written, in any part of speech"
    )
    return entries


def _parse_yoshikoder(path: Path, text: str) -> list[DictionaryEntry]:
    """`cnode` elements are nested categories, and `pnode` elements are their entries."""
    entries: list[DictionaryEntry] = []
    names: list[str] = []
    ignored_fields: dict[str, None] = {}
    parser = expat.ParserCreate()

    def raise_error(message: str) -> NoReturn:
        raise InputFileError(f"{path}, line {parser.CurrentLineNumber}: {message}")

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if attributes.get("patternengine", "substring") != "substring":
            raise_error("its entries are regular expressions, and only the wildcards * and ? are supported")
        if tag not in ("cnode", "pnode"):
            ignored_fields.update({} if tag == "dictionary" else {tag: None})
            return
        if not (name := attributes.get("name")) or len(names) > MAX_DEPTH:
            raise_error(f"the {tag} has no name, or is too deeply nested")
        ignored_fields.update(dict.fromkeys(key for key in attributes if key not in ("name", "desc")))
        if tag == "cnode":
            names.append(name)
        entries.append(DictionaryEntry("\0".join(names), name if tag == "pnode" else ""))

    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda tag: names.pop() if tag == "cnode" else None
    # Without a document type declaration, there are no entities to expand or to fetch.
    parser.StartDoctypeDeclHandler = lambda *_: raise_error("a dictionary must have no DOCTYPE")
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputFileError(f"{path} is not valid XML: {error}") from error
    if ignored_fields:
        emit_warning(f"ignored these XML elements and attributes of {path}: {format_list([*ignored_fields])}")
    # A single root that has only subcategories is the dictionary's title.
    if len(entries) > 1 and all("\0" in entry.category for entry in entries[1:]):
        entries = [entry._replace(category=entry.category.partition("\0")[2]) for entry in entries[1:]]
    entries = [entry._replace(category=entry.category.replace("\0", ".")) for entry in entries]
    return lowercase_capitals(_remove_empty_parents(entries))
