import csv
import signal
from pathlib import Path

import numpy as np
import pytest
from qlsets.repl.display.output import Output
from qlsets.repl.shell.review import run_review

from qlsets import QlsError

pytestmark = pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
COMMAND = 'Cash in "posts.csv" to "labels.csv"'
TOPICS = np.resize(["cash", "fear", "code", "snake", "sport"], 60)
TEXTS = [f"{topic}{index // 2} {topic}{index // 3} other{index % 7}" for index, topic in enumerate(TOPICS)]


def write_posts(texts, **columns):
    with Path("posts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", *columns], *zip(texts, *columns.values(), strict=True)])


def read_rows():
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def review(session):
    """Runs a review and returns its questions. The key `a` answers yes for a text about cash."""

    def run(keys, command=COMMAND):
        questions = []

        def run_key_loop(render_lines, handle_key):
            for key in keys:
                questions.append(render_lines()[-2][-1][1])
                handle_key("ny"["cash" in questions[-1]] if key == "a" else key)

        run_review(session, command, Output(), run_key_loop)
        return questions

    write_posts(TEXTS)
    return run


def test_answers_join_to_their_documents_and_train_a_set(review, session):
    questions, rows = review("a" * 20), read_rows()
    assert [TEXTS[int(row["row"]) - 1] for row in rows] == questions == [row["excerpt"] for row in rows]
    assert {row["sampling"] for row in rows} == {"random", "uncertainty"}
    session.eval('T = join(table("posts.csv"), table("labels.csv"), on=row)')
    degrees = session.eval("score(T, learn(Cash, T, labels=T.label))")
    assert np.mean((np.array(degrees[degrees.columns[-1]]) > 0.5) == (TOPICS == "cash")) > 0.9


def test_a_resumed_review_equals_an_uninterrupted_one(review):
    expected = review("a" * 12, 'Cash in "posts.csv" to "other.csv"')
    assert review("a" * 5) + review("a" * 7) == expected


def test_the_least_certain_document_comes_first(review):
    write_posts(
        [*(text for text in TEXTS if "cash" not in text), *["cash1 cash2 cash3"] * 2, "cash30 other1 code1"]
    )
    assert "cash30 other1 code1" in review("aaa")


def test_random_rows_are_a_sample_of_all_documents(review):
    order = review("r" + "a" * 60, 'Cash in "posts.csv" to "other.csv"')[1:]
    review("a" * 40)
    random_texts = {row["excerpt"] for row in read_rows() if row["sampling"] == "random"}
    assert random_texts == set(order[: len(random_texts)]) and 8 <= len(random_texts) < 20


def test_undo_and_skip(review):
    questions = review("yusnnu")
    assert questions[0] == questions[2] != questions[3]
    assert [(row["excerpt"], row["label"]) for row in read_rows()] == [(questions[3], "0")]


def test_the_review_ends_when_every_document_is_labelled(review):
    assert review("a" * 61)[-1] == "no candidate is left" and len(read_rows()) == 60


def test_a_row_column_and_a_text_column_are_used(review, session):
    write_posts(["x"] * 60, row=range(900, 960), body=TEXTS)
    session.eval('T = table("posts.csv")')
    [question] = review("y", 'Cash in T.body to "labels.csv"')
    assert read_rows()[0]["row"] == str(900 + TEXTS.index(question))


def test_texts_stay_text(review):
    write_posts([f'=cmd|"x", \x1b[31m\n{text} {"other1 " * 300}' for text in TEXTS])
    assert all(
        question.isprintable() and "more characters" in question for question in review("yn") + review("y")
    )
    assert [row["excerpt"][:5] for row in read_rows()] == ["'=cmd"] * 3


def test_edits_are_preserved(review):
    content = f'row;label;sampling;excerpt\r\n2;FALSE;;"{TEXTS[1]}"\r\n1;TRUE;;\r\n'.encode()
    Path("labels.csv").write_bytes(content)
    review("yyuu")
    assert Path("labels.csv").read_bytes() == content


def test_a_label_from_another_review_is_preserved(review, session):
    def run_key_loop(render_lines, handle_key):
        review("y")
        handle_key("n")
        assert "not saved" in str(render_lines())
        handle_key("u")

    run_review(session, COMMAND, Output(), run_key_loop)
    assert [row["label"] for row in read_rows()] == ["1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "row,label,sampling,excerpt\n1,1,random,another text\n",
            "line 2: these documents have no row 1 with",
        ),
        ("row,label,sampling,excerpt\n61,1,random,\n", "no row 61"),
        ("row,label,sampling,excerpt\n1,maybe,random,\n", "not maybe"),
        ("row,label,sampling,excerpt\n1,1,random,\n1,0,random,\n", "already has a label"),
        ("row,label,sampling,excerpt\n1,1.0,by hand,\n", "not by hand"),
        ("word,rejected\ncat,\n", "is not a review"),
    ],
)
def test_a_mismatched_file_is_refused(review, content, message):
    Path("labels.csv").write_text(content)
    with pytest.raises(QlsError, match=message):
        review("y")
    assert Path("labels.csv").read_text() == content


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ('Cash in "posts.csv"', "a file for the labels"),
        ('Cash in "posts.csv" to "posts.csv"', "is not a review"),
        ('Cash in "none.csv" to "labels.csv"', "none.csv"),
        ('Cash in Fear to "labels.csv"', "neither a path nor a table"),
        ('span(Cash) in "posts.csv" to "labels.csv"', "subspace"),
    ],
)
def test_an_invalid_review_writes_nothing(review, command, message):
    with pytest.raises(QlsError, match=message):
        review("y", command)
    assert [path.name for path in Path().glob("*.*")] == ["posts.csv"]


def test_no_label_is_lost_to_ctrl_c_or_a_kill(start_terminal):
    letters = Path(__file__).parents[2] / "examples" / "data" / "study-letters.csv"
    Path("posts.csv").write_bytes(letters.read_bytes())
    terminal, command = start_terminal(), ':review <money, debt> in "posts.csv" to "labels.csv"\r'
    terminal.send_keys(command, "0 labels")
    terminal.send_keys("yyn\x03", r"resumes\s+^qls>$")
    terminal.send_keys(command, r"(?s)resumes.*y yes")
    terminal.send_keys("ny", "5 labels, 3 yes")
    terminal.child.kill(signal.SIGKILL)
    assert [row["label"] for row in read_rows()] == list("11001")
