import io
from pathlib import Path

import pytest

from qlsets import QlsError
from qlsets.core.errors import InputFileError
from qlsets.lexicons.word_lists import read_words

WORDS = ["café", "ice cream", "tea"]


@pytest.fixture
def read_list(file):
    return lambda name, content, **options: read_words(file(name, content), **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "café\nice cream\ntea"),
        ("a.txt", "\ufeffcafé\r\n\r\n  ice\u00a0cream \r\n   \r\ntea\r\ntea\r\n"),
        ("a.txt", "cafe\u0301\rice cream\rtea\r"),
        ("a.txt", "# Things to order\ncafé\n# cold, or hot\nice cream\ntea\n"),
        ("a.txt", "café, ice cream, tea\n"),
        ("a.txt", "café, ice cream,\ntea\n"),
        ("a.txt", "café、ice cream、tea\n"),
        ("a.txt", "word\tscore\ncafé\t2\nice cream\t1\ntea\t0\n"),
        ("a.csv", "café\nice cream\ntea\n"),
        ("a.csv", "```csv\nword\ncafé\nice cream\ntea\n```\n"),
        ("a.csv", "Terms\ncafé\nice cream\ntea\n"),
        ("a.txt", ";;;;\n; Things, to order\n;\n\ncafé  # hot\nice cream\ntea\n"),
        ("a.txt", " | A list\ncafé  | hot\nice cream | cold\ntea\n"),
        ("a.tsv", '"word"\t"n"\n"1"\t"café"\t1\n"2"\t"ice cream"\t2\n"3"\t"tea"\t3\n'),
        ("a.csv", "Menu,\n,\nscore,Word \n1,café\n,\n2,ice cream\n3,tea\n,\n"),
        ("a.csv", "sep=;\r\nword;score\r\ncafé;0,5\r\nice cream;0,25\r\ntea;1,5\r\n"),
        ("a.csv", "WORD;score\ncafé;0,5\nice cream;0,25\ntea;1,5\n"),
        ("a.csv", 'note, word\n"hot, black", café\ncold, "ice cream"\nhot, tea\n'),
        ("a.csv", "word,note\ncafé,\nice cream,\ntea,hot\n"),
        ("a.csv", "word,\ncafé,\nice cream,cold\ntea,\n"),
        ("a.csv", "term,type\ncafé,word\nice cream,phrase\ntea,word\n"),
        ("a.tsv", '"word"\t"n"\n"café"\t1\n"ice cream"\t2\n"tea"\t3\n'),
        ("a.json", '[\n "café",\n "ice cream",\n "tea"\n]\n'),
        ("a.jsonl", '{"word": "café"}\n\n{"Word": "ice cream"}\n{"word": "tea"}\n'),
    ],
)
def test_list_layouts_give_the_same_words(read_list, name, content):
    assert read_list(name, content) == WORDS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "letter\nword\n#tag\n"),
        ("a.csv", "letter\nword\n#tag\n"),
        ("a.txt", "letter, word, #tag\n"),
        ("a.txt", "letter,word,#tag\n"),
    ],
)
def test_word_is_also_a_word(read_list, name, content):
    assert read_list(name, content) == ["letter", "word", "#tag"]


@pytest.mark.parametrize("words", [["%", "100 percent", "x"], ["+ve", "x"], ["<3", "x"]])
def test_a_list_that_starts_like_a_dictionary_is_a_list(read_list, words):
    assert read_list("a.txt", "\n".join(words)) == words


def test_a_data_cell_is_never_the_header(read_list):
    assert read_list("a.csv", "interest rate\nterm\nloan\n") == ["interest rate", "term", "loan"]
    assert read_list("a.csv", "word\nloan\n", header=False) == ["word", "loan"]
    assert read_list("a.txt", "mot\nloan\n", header=True) == ["loan"]
    assert read_list("a.csv", "1,word\n2,loan\n", column=2, header=False) == ["word", "loan"]
    with pytest.raises(QlsError, match="header=false"):
        read_list("a.tsv", "fury\tanger\t1\ngift\tanger\t0\n", column="fury")


def test_piped_csv_has_a_header(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"word\nrent\n")))
    assert read_words(Path("-")) == ["rent"]


def test_column_and_encoding(read_list):
    content = "English,Mot Français\ncoffee,café\n"
    assert read_list("a.csv", content.encode("cp1252"), column="mot_français", encoding="cp1252") == ["café"]
    assert read_list("a.csv", content.encode("utf-16"), column="english", encoding="utf-16") == ["coffee"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "english,french\ncoffee,café\n", r"no column word\nhint: .*column=.*english, french"),
        ("a.csv", "Entry,ORD\nfirst,ORD\n", r"hint: name one with column=; it has Entry, ORD\. If"),
        ("a.csv", "word\ncafé\n".encode("cp1252"), r"not UTF-8.*\n.*encoding="),
        ("a.txt", "tea\ncoffee\n".encode("utf-16"), "encoding="),
        ("a.txt", "tea\ncoffee\n".encode("utf-16-le"), "encoding="),
        ("a.csv", 'word,n\ntea,1\n"coffee,2\nmilk,3\n', "line 3: a quoted cell"),
        ("a.csv", "word,note\ncafé\ntea,hot\n", "line 2: the row has 1 cell"),
        ("a.csv", "term;note\ncafé\ntea\n", "line 2: the row has 1 cell"),
        ("a.csv", "Menu\n\nword\ncafé\n", "delete the title"),
        ("a.txt", 'tea\n"milk\ncoffee"\n', "line 2: a cell spans several lines"),
        ("a.tsv", "garden\trose\tspade\tlawn\nschool\tterm\tpupil\n", "dictionary"),
        ("a.csv", 'word,note\n"tea,a\nmilk",b\n', "line 2: a cell spans several lines"),
        ("a.dic", "%\n1\tcare\n%\nkind\t1\n", r"LIWC.*\n.*dictionary"),
        ("a.json", '{"gift": ["joy"]}', "dictionary in JSON form"),
        ("a.xlsx", b"PK\x03\x04", "workbook"),
        ("a.json", '["tea",\n "coffee"', "line 2: this is not JSON"),
        ("a.json", "[" * 100_000, "too deeply nested"),
        ("a.json", '[["tea"]]', "line 1: expected a word"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_messages_name_the_cause(read_list, name, content, message):
    with pytest.raises(InputFileError, match=message):
        read_list(name, content)


def test_a_phrase_with_a_hash_in_a_list_with_no_comments(tmp_path):
    path = tmp_path / "keys.txt"
    path.write_text("c # major\nd minor\n")
    assert read_words(path) == ["c # major", "d minor"]
    path.write_text("money  # core\ncash # slang\n")
    assert read_words(path) == ["money", "cash"]
