import pytest

from qlsets import QlsError, QlsWarning


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "😀 Mr. Li met Dr. Ng of the U.S. Senate. Why? Rent!",
            "by=sentence",
            ["😀 Mr. Li met Dr. Ng of the U.S. Senate.", "Why?", "Rent!"],
        ),
        (
            "Title\r\n\r\nThe rent\r\nis 3.5 more. Pay.",
            "by=sentence",
            ["Title", "The rent\nis 3.5 more.", "Pay."],
        ),
        ("Das ist z.B. Geld. Gut.", 'by=sentence, language="de"', ["Das ist z.B. Geld.", "Gut."]),
        ("今日は晴れ。明日は雨。", "by=sentence", ["今日は晴れ。", "明日は雨。"]),
        ("One.\nTwo\n \n\nThree", "by=paragraph", ["One.\nTwo", "Three"]),
        ('One\nline."\nTwo', "by=paragraph", ['One\nline."', "Two"]),
        ("1 of 2\na\n2 of 2\nb", r'at="^(\d+) of \d+$"', ["a", "b"]),
        ("Q: a Q: b", 'at="(?=Q:)"', ["Q: a", "Q: b"]),
    ],
)
def test_passages(session, text, options, expected):
    assert session.eval(f"split(texts, {options})", texts=[text])["text"] == expected


def test_a_sentence_ends_with_its_document(session):
    table = session.eval("split(texts, by=sentence)", texts=["Ask Mr.", "", "😀 no stop", "One. Two"])
    assert (table["row"], table["text"]) == ([1, 3, 4, 4], ["Ask Mr.", "😀 no stop", "One.", "Two"])


def test_passages_keep_their_source_columns(session, file):
    file("a.csv", "id,body,text\n007,One. Two.,x\n008,,y\n009,Three.,z\n")
    table = session.eval('split("a.csv", by=sentence, column="body")')
    assert table.columns == ("id", "text_2", "document", "passage", "text")
    assert list(table.rows()) == [
        ("007", "x", 1, 1, "One."),
        ("007", "x", 1, 2, "Two."),
        ("009", "z", 3, 1, "Three."),
    ]


def test_an_intersection_holds_within_one_sentence(session, file):
    file("a.txt", "Fear1 other1. Cash1 other2.\nFear1 cash1. Other1 other2.\n")
    table = session.eval('search(split("a.txt", by=sentence), Fear & Cash, 1)')
    assert (table["line"], table["passage"]) == ([2], [1])


def test_a_text_file_is_one_document_for_a_delimiter(session, file):
    file("export.txt", "\n  1 of 2 DOCUMENTS\n\nThe re-\nnt. Due\nnow.\n\n  2 of 2 DOCUMENTS\n\nA goal.\n")
    session.eval(r'Articles = split("export.txt", at="\d+ of \d+ DOCUMENTS")')
    assert list(session.eval("Articles").rows()) == [
        ("export.txt", 1, 1, "The rent. Due\nnow."),
        ("export.txt", 1, 2, "A goal."),
    ]
    sentences = session.eval("split(Articles, by=sentence)")
    assert (sentences["document"], sentences["text"]) == ([1, 1, 2], ["The rent.", "Due\nnow.", "A goal."])


def test_a_delimiter_that_never_matches_is_reported(session):
    with pytest.warns(QlsWarning, match="divides no document"):
        assert session.eval('split(texts, at="---")', texts=["a"])["text"] == ["a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either by= or at="),
        (', by=sentence, at="x"', "either by= or at="),
        (', at="("', "not a valid regular"),
    ],
)
def test_invalid_options(session, options, message):
    with pytest.raises(QlsError, match=message):
        session.eval(f"split(texts{options})", texts=["a"])
