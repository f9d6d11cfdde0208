"""Inputs on which a quadratic algorithm would run for hours or exhaust memory."""

import json
import pickle

import pytest

from qlsets import QlsError, Session, Table
from qlsets.lexicons.word_lists import read_words
from qlsets.tables.cell_values import is_number, parse_numbers
from qlsets.tables.columns import Cells
from qlsets.tables.reader import read_chunks


def read_table(path):
    return Session().eval("table(path)", path=str(path))


@pytest.mark.parametrize("suffix", [" kg", ".5.", ",5,", "e"])
def test_a_long_digit_run_with_a_suffix_is_not_a_number(suffix):
    text = "31" * 500_000 + suffix
    assert not is_number(text)
    assert parse_numbers(["1", text]) is None


def test_json_records_with_distinct_keys_take_linear_space(file):
    records = [{"id": index, f"question{index}": "yes"} for index in range(2000)]
    table = read_table(file("survey.jsonl", "\n".join(map(json.dumps, records))))
    assert table["id"] == list(range(2000))
    assert table["question1998"] == [None] * 1998 + ["yes", None]
    assert len(pickle.dumps(table)) < 300 * len(records)


def test_a_line_with_many_comment_markers_before_a_tab_is_read(file):
    path = file("words.txt", "# a comment\nword\tnote\n" + "c # " * 500_000 + "d\tmusic\n")
    assert read_words(path) == ["c # " * 500_000 + "d"]


@pytest.mark.parametrize("repeated_text", [" ", " (", "<"])
def test_a_liwc_file_with_long_repeats_is_rejected(file, repeated_text):
    text = "a" + repeated_text * 300_000 + "b"
    path = file("long.dic", f"%\n1\tshort\n2\t{text}\n%\n{text} 1 {text}\n")
    with pytest.raises(QlsError, match="no category has the number a"):
        Session().eval("dictionary(path)", path=str(path))


def test_a_quoted_cell_that_spans_many_blocks_is_read(file):
    text = ("a line of a transcript " * 10 + "\n") * 20_000
    path = file("long.csv", "id,text\n" + "1,short\n" * 300 + f'2,"{text}"\n' + "3,last\n" * 3)
    chunks = list(read_chunks(path, None, True, None))
    assert Table.concat(chunk.table for chunk in chunks)["text"] == ["short"] * 300 + [text] + ["last"] * 3
    assert chunks[-1].line_numbers[-1] == 20_305


@pytest.mark.parametrize("rows", [[0, 1, 1, 4, 5, 6], [9, 1, 4, 4], []])
def test_a_sparse_column_equals_its_dense_form(rows):
    chunk = Table.from_columns(answer=Cells.from_values(["yes", 7]).scatter_rows([1, 4], 5))
    table = pickle.loads(pickle.dumps(Table.concat([chunk, chunk])))
    expected = [None, "yes", None, None, 7] * 2
    assert table["answer"] == expected
    assert table.take_rows(rows)["answer"] == [expected[row] for row in rows]


def test_a_sparse_column_stores_only_its_filled_cells():
    table = Table.concat([Table.from_columns(answer=Cells.from_values(["yes"]).scatter_rows([5], 10**12))])
    assert table[4:7]["answer"] == [None, "yes", None]
    assert len(pickle.dumps(table)) < 1000
