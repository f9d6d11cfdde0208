import gzip
import io
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from qlsets.repl.display.output import Output
from qlsets.repl.shell.review import run_review

import qlsets


@pytest.fixture
def review_with_keys(run_inputs, monkeypatch):
    def run(argument, keys):
        monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        return run_inputs(f":review {argument}")

    return run


def read_verdicts(path):
    session = qlsets.Session()
    return [list(session.eval("read(f, column=c)", f=path, c=column)) for column in ("word", "rejected")]


def find_top_candidate(accepted_words, rejected_words):
    return qlsets.Session().eval("expand(A, 1, rejected=R)", A=accepted_words, R=rejected_words)["word"][0]


def test_each_answer_updates_the_candidate_and_the_file_resumes(review_with_keys):
    accepted_words, rejected_words = ["cat", "dog"], []
    for words in (accepted_words, rejected_words, accepted_words, rejected_words):
        words.append(find_top_candidate(accepted_words, rejected_words))
    assert "3 words accepted and 1 rejected" in review_with_keys('<cat, dog> to "pets.csv"', "y\nn\nq\ny\n")
    review_with_keys('"pets.csv"', "Y?n")
    assert read_verdicts("pets.csv") == [accepted_words, rejected_words]
    assert list(qlsets.Session().eval('read("pets.csv")')) == accepted_words


def test_undo_and_skip(review_with_keys):
    review_with_keys('Fruit to "a.csv"', "nyn")
    review_with_keys('Fruit to "b.csv"', "uyyuunysun")
    assert read_verdicts("a.csv") == read_verdicts("b.csv")
    review_with_keys("Fruit", "sn")
    [rejected_words] = read_verdicts("Fruit-review.csv")[1]
    assert rejected_words == qlsets.Session().eval("expand(Fruit, 2)")["word"][1]


def test_a_seed_that_the_user_rejected_in_the_file_stays_rejected(review_with_keys):
    Path("a.csv").write_text("word,rejected\ncat,\n,dog\nqqzz,\n")
    assert "qqzz" in review_with_keys('<cat, dog, cow> to "a.csv"', "q")
    assert Path("a.csv").read_text("utf-8-sig") == "word,rejected\ncat,\n,dog\nqqzz,\ncow,\n"


@pytest.mark.parametrize(
    ("content", "appended_row"),
    [
        ("# Coded in March, second pass\nword,rejected\ncat,\n,dog\n", "{},\n"),
        ('\ufeffPet words\r\n\r\nword;rejected\r\n"cat";dog\r\n\r\ncat ;\r\n', "{};\r\n"),
        ("sep=;\nword;rejected;;\ncat;;;\n;dog;;\n", "{};;;\n"),
        ("word\trejected\rcat\t\r\tdog\r", "{}\t\r"),
        ("word, rejected\ncat, dog\n", "{}, \n"),
    ],
)
def test_an_answer_preserves_every_other_byte(review_with_keys, content, appended_row):
    (path := Path("pets.csv")).write_bytes(content.encode())
    review_with_keys('"pets.csv"', "ynsuuu")
    assert path.read_bytes() == content.encode()
    review_with_keys('"pets.csv"', "y")
    assert path.read_bytes() == (content + appended_row.format(find_top_candidate(["cat"], ["dog"]))).encode()


def test_a_last_line_without_a_line_ending_is_terminated(review_with_keys):
    Path("pets.csv").write_text("word,rejected\n,dog")
    review_with_keys('<cat> to "pets.csv"', "q")
    assert Path("pets.csv").read_text() == "word,rejected\n,dog\ncat,\n"


@pytest.mark.parametrize(
    "content", [gzip.compress(b"word,rejected\ncat,\n"), b'{"word": "cat", "rejected": "dog"}\n']
)
def test_a_file_that_is_not_plain_delimited_text_is_refused(review_with_keys, content):
    Path("pets.csv").write_bytes(content)
    assert "is not a review" in review_with_keys('"pets.csv"', "y")
    assert Path("pets.csv").read_bytes() == content


@pytest.mark.parametrize("keys", ["s", "su", "n", "nu", "yu"])
def test_a_verdict_from_another_review_is_preserved(review_with_keys, keys):
    def run_key_loop(get_lines, handle_key):
        review_with_keys('"pets.csv"', "y")
        for key in keys:
            handle_key(key)
        assert ("not saved" in str(get_lines())) == (keys == "n")

    run_review(qlsets.Session(), '<cat, dog> to "pets.csv"', Output(), run_key_loop)
    expected = f"word,rejected\ncat,\ndog,\n{find_top_candidate(['cat', 'dog'], [])},\n"
    assert Path("pets.csv").read_text("utf-8-sig") == expected


def test_undo_preserves_a_word_that_an_edit_put_in_the_same_row():
    def run_key_loop(_, handle_key):
        handle_key("y")
        Path("pets.csv").write_text(f"word,rejected\ncat,\n{find_top_candidate(['cat'], [])},train\n")
        handle_key("u")

    run_review(qlsets.Session(), '<cat> to "pets.csv"', Output(), run_key_loop)
    assert Path("pets.csv").read_text() == "word,rejected\ncat,\n,train\n"


def test_concurrent_reviews_lose_no_word():
    seeds = ["cat", "dog", "cow", "horse", "red", "blue", "apple", "pear"]

    def start_review(seed):
        run_review(qlsets.Session(), f'<{seed}> to "shared.csv"', Output(), lambda *_: None)

    with ThreadPoolExecutor(len(seeds)) as pool:
        list(pool.map(start_review, seeds))
    assert sorted(qlsets.Session().eval('read("shared.csv")')) == sorted(seeds)


def test_a_set_with_operators_determines_the_candidates(review_with_keys):
    review_with_keys('Color & Fruit to "both.csv"', "yyn")
    top_words = qlsets.Session().eval("expand(Color & Fruit, 2)")["word"]
    assert read_verdicts("both.csv")[0] == top_words and top_words[0] == "orange"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("", "needs a set"),
        ("<cat, dog>", "a file for the answers"),
        ('"none.csv"', "no review"),
        ('Fruit to "mine.csv"', "is not a review"),
        ('Fruit to "a.txt"', ".csv or .tsv"),
        ('Fruit to "nowhere/a.csv"', "no directory"),
        ('Friut to "a.csv"', "did you mean Fruit"),
        ('1 + 1 to "a.csv"', "needs a set"),
        ('~Fruit to "a.csv"', "complement"),
    ],
)
def test_an_invalid_review_writes_nothing(review_with_keys, argument, message):
    Path("mine.csv").write_text("word,note\ncat,keep this\n")
    assert message in review_with_keys(argument, "y")
    assert [path.name for path in Path().glob("*.*")] == ["mine.csv"]
    assert "keep this" in Path("mine.csv").read_text()


def test_no_key_is_lost_to_ctrl_c_or_a_kill(start_terminal):
    terminal = start_terminal()
    terminal.send_keys(':review Fruit to "fruit.csv"\r', "7 words accepted and 0 rejected")
    terminal.send_keys("yyn\x03", r"resumes\s+^qls>$")
    assert list(map(len, read_verdicts("fruit.csv"))) == [9, 1]
    terminal.send_keys(':review "fruit.csv"\r', r"(?s)resumes.*y accepts")
    terminal.send_keys("ny", "10 words accepted and 2 rejected")
    terminal.child.kill(signal.SIGKILL)
    assert list(map(len, read_verdicts("fruit.csv"))) == [10, 2]
