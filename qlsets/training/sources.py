"""Reading the inputs of `train`: text files, tables, and Python strings or token lists."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from qlsets.core.errors import InputFileError, QlsError
from qlsets.documents.sources import DocumentSource
from qlsets.io.document_text import join_hyphenated_words
from qlsets.io.paths import COMPRESSION_SUFFIXES, find_files
from qlsets.io.reading import MAX_LINE_LENGTH, TEXT_BLOCK_SIZE, SourceFile, open_text
from qlsets.tables.from_python import convert_python_table, is_missing
from qlsets.tables.reader import TABLE_SUFFIXES, FileSet, read_document
from qlsets.tables.table import Table
from qlsets.text.token_ids import announce_input_size
from qlsets.training.options import TrainOptions

type CorpusSource = str | os.PathLike[str] | Table | Iterable[str] | Iterable[Sequence[str]] | Iterable[Any]
# Lines of text, ending at whitespace; or tokens, with an empty token at the end of each line.
type CorpusBlock = str | list[str]
_COMPRESSION_RATIO = 3  # typical for text
_HEAD_SIZE = 20  # leading items that determine the type of an iterable
_FILE_NAME_PATTERN = r"\S+\.(?i:txt|text|md|html?|pdf|docx|odt|rtf|srt|vtt|csv|tsv|jsonl?|gz|bz2|xz|zst)"


class ConcatenatedSources(tuple[CorpusSource, ...]):
    """Several sources that are read into one corpus."""


def describe_source(source: CorpusSource) -> str:
    if isinstance(source, ConcatenatedSources):
        return " and ".join(map(describe_source, source))
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the corpus"


def read_blocks(
    source: CorpusSource, options: TrainOptions, extracts_text: bool = True
) -> Iterator[CorpusBlock]:
    """Without `extracts_text`, markup and hyphenation are kept, to resume a checkpoint of qlsets 0.2."""
    if isinstance(source, str | os.PathLike):
        return _read_files(source if isinstance(source, Path) else Path(source), options, extracts_text)
    if isinstance(source, Table | Mapping) or hasattr(source, "columns"):
        return _read_table(convert_python_table(source), options)
    if not isinstance(source, Iterable):
        raise QlsError(f"a corpus is a path or an iterable, not {type(source).__name__}")
    items = iter(source.to_pylist() if hasattr(source, "to_pylist") else source)
    head = list(islice(items, _HEAD_SIZE))
    if any(isinstance(item, Mapping) for item in head):
        return _read_table(convert_python_table(chain(head, items)), options)
    if head and all(map(_is_path, head)):
        hint = 'pass their directory, or a glob pattern such as "texts/*.txt"'
        raise QlsError(f"the corpus is a list of file names, such as {head[0]}, and not of texts", hint)
    if options.column is not None:
        raise QlsError(f"column={options.column} needs a table, and the corpus is a list", "omit column")
    return _batch_items(item for item in chain(head, items) if not is_missing(item))


def _is_path(item: Any) -> bool:
    if isinstance(item, str):
        return bool(re.fullmatch(_FILE_NAME_PATTERN, item.strip())) or (os.path.isfile(item) and "." in item)  # noqa: PTH113
    return isinstance(item, os.PathLike)


def _announce_file_size(path: Path) -> None:
    if path.is_file():
        ratio = _COMPRESSION_RATIO if path.suffix in COMPRESSION_SUFFIXES else 1
        announce_input_size(path.stat().st_size * ratio)


def iter_corpus_files(path: Path) -> Iterator[Path]:
    """The files that `path` names. Announces the size of each to the tokenizer."""
    for file in find_files(path):
        _announce_file_size(file)
        yield file


def _read_files(path: Path, options: TrainOptions, extracts_text: bool) -> Iterator[CorpusBlock]:
    source = _build_document_source(path, options)
    files = FileSet(path, source.encoding, source.sheet)
    for file_path in files.paths:
        _announce_file_size(file_path)

    def read_file(file: SourceFile) -> Iterator[CorpusBlock]:
        is_only_file = file is files.single_file
        may_be_table = extracts_text or is_only_file or options.column or file.extension in TABLE_SUFFIXES
        if may_be_table and source.is_table(file, is_only_file):
            for batch in source.read_table(file):
                yield from _batch_items(batch.texts)
        elif not extracts_text:
            yield from read_prose(file.path, file.encoding)
        elif file.format == "text" and (file.content is None or b"\0" in file.content):
            # Prose is streamed, so it may be of any size, and one line of any length, as text8 is.
            yield from map(join_hyphenated_words, read_prose(file.path, file.encoding))
        elif len(text := read_document(file)) < TEXT_BLOCK_SIZE:
            yield text + "\n"
        else:
            yield from _batch_items([text])

    if files.single_file:
        return read_file(files.single_file)
    return files.read_each(lambda entry: read_file(entry.file))


def _build_document_source(source: Path | Table, options: TrainOptions) -> DocumentSource:
    return DocumentSource(source, options.column, options.encoding, options.header, options.sheet)


def read_prose(file: Path, encoding: str | None) -> Iterator[str]:
    return _align_to_whitespace(str(file), _read_text_blocks(file, encoding))


def _read_text_blocks(file: Path, encoding: str | None) -> Iterator[str]:
    with open_text(file, encoding) as stream:
        while text := stream.read(TEXT_BLOCK_SIZE):
            if "\0" in text:
                hint = 'if it is UTF-16, set encoding="utf-16-le"'
                raise InputFileError(f"{file} is not text: it contains NUL bytes", hint)
            yield text
    yield "\n"


def _read_table(table: Table, options: TrainOptions) -> Iterator[CorpusBlock]:
    for batch in _build_document_source(table, options).iter_batches():
        yield from _batch_items(batch.texts)


def _align_to_whitespace(name: str, texts: Iterable[str]) -> Iterator[str]:
    """Re-split consecutive `texts` into blocks that end at a newline or, in a long line, at a space."""
    remainder = ""
    for text in texts:
        line_end = text.rfind("\n")
        # A word that is hyphenated at the end of a line stays in one block.
        while line_end > 0 and text[line_end - 1] == "-":
            line_end = text.rfind("\n", 0, line_end)
        split_offset = 1 + line_end or 1 + max(map(text.rfind, " \t"))
        if split_offset:
            yield remainder + text[:split_offset]
            remainder = ""
        remainder += text[split_offset:]
        if len(remainder) > MAX_LINE_LENGTH:
            raise QlsError(
                f"{name} has more than {MAX_LINE_LENGTH:,} characters without a space", "is it text?"
            )


def _batch_items(items: Iterable[Any]) -> Iterator[CorpusBlock]:
    """Batch `items`: strings into text to tokenize, and token lists unchanged."""
    for is_text, group in groupby(items, lambda item: isinstance(item, str)):
        yield from (_batch_texts if is_text else _batch_token_lists)(group)


def _batch_texts(texts: Iterator[str]) -> Iterator[str]:
    return _align_to_whitespace("the corpus", _join_lines(texts))


def _join_lines(texts: Iterator[str]) -> Iterator[str]:
    while True:
        batch, size = [], 0
        for text in texts:
            batch.append(text)
            if (size := size + len(text) + 1) >= TEXT_BLOCK_SIZE:
                break
        if not batch:
            return
        lines = "\n".join([*batch, ""]).replace("\r", "\n")
        yield from (lines[start : start + TEXT_BLOCK_SIZE] for start in range(0, len(lines), TEXT_BLOCK_SIZE))


def _batch_token_lists(token_lists: Iterable[Any]) -> Iterator[list[str]]:
    tokens: list[str] = []
    for item in token_lists:
        try:
            if isinstance(item, Mapping):
                raise TypeError
            item = list(item)
            "".join(item)  # the fastest check that every token is a string
        except TypeError:
            raise QlsError(f"a corpus must contain strings or lists of strings, not {item!r:.60}") from None
        tokens += filter(None, item)
        tokens.append("")
        if len(tokens) >= TEXT_BLOCK_SIZE // 8:
            yield tokens
            tokens = []
    yield tokens
