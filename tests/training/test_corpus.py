import bz2
import gzip
import lzma
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlsets
from qlsets import QlsError
from qlsets.text import token_ids
from qlsets.text.tokenizer import Tokenizer
from qlsets.training import corpus as corpus_module
from qlsets.training.corpus import LINE_END, ConcatenatedSources, open_corpus
from qlsets.training.options import TrainOptions

TEXT = "The café is open.\nDon’t go, the café is shut!\n"
LINES = [["the", "café", "is", "open"], ["don't", "go", "the", "café", "is", "shut"]]


def read_corpus_lines(source, **options):
    """The lines that training would see."""
    with open_corpus(source, TrainOptions(**{"min_count": 1, **options})) as corpus:
        lines = [[]]
        for token in corpus.read(0, corpus.size)[0].tolist():
            if token == LINE_END:
                lines.append([])
            else:
                lines[-1].append(corpus.words[token])
        assert lines.pop() == []
        counts = Counter(word for line in lines for word in line)
        assert list(zip(corpus.words, corpus.counts.tolist(), strict=True)) == counts.most_common()
        return lines


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.rstrip().encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", " \n\n \n").encode(),
        TEXT.replace(" ", "\t").upper().encode(),
        TEXT.replace(" ", "\xa0").encode(),
        unicodedata.normalize("NFD", TEXT).encode(),
        gzip.compress(TEXT.encode(), mtime=0),
        bz2.compress(TEXT.encode()),
        lzma.compress(TEXT.encode()),
    ],
    ids=range(12),
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    assert read_corpus_lines(tmp_path / "a") == LINES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    (tmp_path / "a").write_bytes(TEXT.encode(encoding))
    with pytest.raises(QlsError, match="encoding="):
        read_corpus_lines(tmp_path / "a")
    assert read_corpus_lines(tmp_path / "a", encoding=encoding) == LINES


def test_nul_bytes_are_not_text(tmp_path):
    (tmp_path / "a").write_bytes("plain words".encode("utf-16-le"))
    with pytest.raises(QlsError, match="NUL bytes"):
        read_corpus_lines(tmp_path / "a")


def test_directories_globs_and_iterables(tmp_path):
    for name, line in zip(["1.txt", "2.txt"], TEXT.splitlines(), strict=True):
        (tmp_path / name).write_text(line, "utf-8")
    mixed_items = [TEXT.splitlines()[0], iter(LINES[1])]
    for source in (
        tmp_path,
        str(tmp_path / "*.txt"),
        [TEXT],
        iter(TEXT.splitlines()),
        iter(LINES),
        mixed_items,
    ):
        assert read_corpus_lines(source) == LINES


def test_token_lists_and_spaces_are_taken_as_written():
    tokens = ["</s>", "<unk>", "NULL", "nan", "0", "A,", "\x01"]
    assert read_corpus_lines([" ".join(tokens)], tokenize="spaces") == [tokens]
    assert read_corpus_lines([[*tokens, "New York", "\n"]]) == [[*tokens, "New York", "\n"]]


def test_rare_words_are_removed_without_a_gap():
    assert read_corpus_lines(["a x b", "y", "b z a"], min_count=2) == [["a", "b"], ["b", "a"]]


@settings(max_examples=60)
@given(st.text("abΣσ'’é\u0301 \t\n\xa0\x0b,_日", max_size=200), st.sampled_from(["words", "spaces"]))
def test_encoding_agrees_with_the_tokenizer_wherever_text_is_cut(text, tokenize):
    text += "\nsome words" * 30
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(token_ids, "_BLOCK_SIZE", 7)
        patch.setattr(token_ids, "_MAX_CACHED_CHUNKS", 12)
        patch.setattr(corpus_module, "_BATCH_SIZE", 5)
        actual_lines = read_corpus_lines([text], tokenize=tokenize)
    tokenizer = Tokenizer(None, tokenize)
    lines = [
        [tokenizer.spellings[span[2]] for span in tokenizer.locate_tokens(line)] for line in text.split("\n")
    ]
    assert actual_lines == list(filter(None, lines))


def test_a_line_may_be_of_any_length():
    assert read_corpus_lines(["a b " * 300_000 + "c" * 600_000]) == [["a", "b"] * 300_000 + ["c" * 1000]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "has 0 words"),
        (["", " ... "], "has 0 words"),
        (["a b a"], "min_count=5 leaves no words: the corpus has 3 words, 2 distinct, .* occurs 2 times"),
        (["a", "b"] * 9, "no line of the corpus has two words"),
        ([["a", 1]], "strings or lists of strings"),
        ([b"a b"], "strings or lists of strings"),
        (7, "a path or an iterable"),
        ("absent.txt", "no such file"),
    ],
)
def test_bad_corpora(source, message):
    with pytest.raises(QlsError, match=message):
        qlsets.train(source)


@pytest.mark.parametrize("line", ["私はその人を常に先生と呼んでいた。", "我们今天去公园散步，天气非常好。"])
def test_the_unsegmented_text_error_names_a_tokenizer(line):
    with pytest.raises(QlsError, match="tokenize=japanese"):
        read_corpus_lines([line] * 9)


def test_segmented_text_and_a_stray_quotation_are_fine():
    assert read_corpus_lines(["私 は その 人 を 先生 と 呼ん で い た 。"])[0][5] == "先生"
    assert (
        len(read_corpus_lines(["a long line of english words"] * 20 + ["私はその人を常に先生と呼んでいた"]))
        == 21
    )


def test_japanese():
    pytest.importorskip("sudachipy")
    (line,) = read_corpus_lines(["私は猫が好きだ。AIも好きだ。" * 3000], tokenize="japanese")
    assert line == ["私", "は", "猫", "が", "好き", "だ", "ai", "も", "好き", "だ"] * 3000


@pytest.mark.parametrize("line", ["ฉันต้องการเงินมากวันนี้ เพราะค่าเช่าแพงมาก", "我今天需要很多钱因为房租太贵了"])
def test_icu_segments_what_words_refuses(line):
    with pytest.raises(QlsError, match="tokenize=icu"):
        read_corpus_lines([line] * 9)
    (words,) = read_corpus_lines([line], tokenize="icu")
    assert {"เงิน", "钱"} & set(words)
    assert read_corpus_lines([" ".join(words)]) == [words]


def test_only_a_tables_texts_are_learnt(tmp_path):
    rows = [{"label": "spam", "body": line} for line in TEXT.splitlines()] + [{"label": "ham", "body": None}]
    frame = pandas.DataFrame(rows)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "b.jsonl.gz", orient="records", lines=True)
    for source in tmp_path / "a.csv", tmp_path / "b.jsonl.gz", frame, rows, frame.to_dict("list"):
        assert read_corpus_lines(source, column="body") == LINES
        with pytest.raises(QlsError, match="column"):
            read_corpus_lines(source)
    assert read_corpus_lines(tmp_path, column="body") == LINES * 2
    assert read_corpus_lines(frame.body) == read_corpus_lines(frame.rename(columns={"body": "text"})) == LINES
    frame.to_csv(tmp_path / "a.csv", index=False, header=False)
    assert read_corpus_lines(tmp_path / "a.csv", column=2, header=False) == LINES


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((TEXT * 9 + "e-mail").split(), "hardly any line of the corpus has two words"),
        ([TEXT.splitlines()] * 9, "most tokens of the corpus are several words"),
        ([[line] for line in TEXT.splitlines()] * 9, "most tokens of the corpus are several words"),
        (["texts/one.txt", "texts/two.txt"], "a list of file names"),
        ([Path("one"), Path("two")], "a list of file names"),
        (TEXT * 200, "this is a text"),
    ],
    ids=range(6),
)
def test_corpora_without_context_are_rejected(source, message):
    with pytest.raises(QlsError, match=message):
        read_corpus_lines(source)


def test_a_file_may_be_one_line_longer_than_any_document(tmp_path):
    (tmp_path / "a").write_text("anarchism originated " * 900_000)
    with open_corpus(tmp_path / "a", TrainOptions()) as corpus:
        assert corpus.counts.tolist() == [900_000] * 2


def test_an_oversized_token_is_rejected_early(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a" * (1 << 22)) * 500)
    for path in tmp_path / "a.gz", tmp_path:
        with pytest.raises(QlsError, match="characters without a space"):
            read_corpus_lines(path)


def test_concatenated_sources_share_a_vocabulary():
    with open_corpus(
        ConcatenatedSources([["a b x"], ["b a", "y", "a a"]]), TrainOptions(min_count=2)
    ) as corpus:
        assert (corpus.words, corpus.ends) == (["a", "b"], [3, 9])
    with pytest.raises(QlsError, match="0 words"):
        read_corpus_lines(ConcatenatedSources([["a b"], []]))


def test_a_parent_determines_spellings_and_keeps_its_rare_words():
    parent = qlsets.Embedding(["China", "china", "e-mail", "New_York"], np.eye(4))
    lines = ["China, china; E-mail New York Ahab ahab once"]
    with open_corpus(lines, TrainOptions(min_count=2), parent=parent) as corpus:
        assert sorted(corpus.words) == ["China", "New_York", "ahab", "china", "e-mail"]
