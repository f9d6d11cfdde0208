import json
from pathlib import Path

import pytest

from qlsets import QlsError, QlsWarning
from qlsets.lexicons.word_lists import read_words

SPECIAL_WORDS = [
    "word",
    "café",
    "=sum",
    "-ish",
    "+1",
    "@home",
    "'=x",
    "'tis",
    "9/11",
    "007",
    "1,000",
    "a;b",
    'say "no"',
]
SPECIAL_WORDS += ["#", "# one", "#metoo", "sep=,", "東京", "、", "new york", "nan", "<unk>", "[", '{"a"']


@pytest.mark.parametrize("extension", ["csv", "tsv", "txt", "json", "CSV"])
def test_a_list_round_trips(session, extension):
    for words in [
        SPECIAL_WORDS,
        *([word] for word in SPECIAL_WORDS),
        *([word, "x"] for word in SPECIAL_WORDS),
    ]:
        session.eval(f'save L to "list.{extension}" with existing=replace', L=words)
        assert read_words(Path(f"list.{extension}")) == words


def test_a_saved_list_is_safe_in_a_spreadsheet(session):
    session.eval('save <café, =sum, -ish, -5, 9/11, 1990> to "list.csv"')
    assert Path("list.csv").read_bytes().decode() == "\ufeffword\ncafé\n'=sum\n'-ish\n-5\n'9/11\n1990\n"


def test_a_table_as_json_and_text(session):
    session.eval('T = expand(Fear, 3); save T to "t.json"; save T to "t.txt"')
    assert json.loads(Path("t.json").read_text()) == list(session.eval("T"))
    assert Path("t.txt").read_text().split() == session.eval("T")["word"]


def test_a_rerun_uses_the_pruned_file(session):
    script = 'save expand(Fear, 5) to "fear.csv" with existing=keep; L = read("fear.csv"); count(L)'
    assert session.eval(script) == 5
    header, _, *remaining_lines = Path("fear.csv").read_text("utf-8").splitlines()
    Path("fear.csv").write_bytes(
        "\r\n".join([header, ",", *remaining_lines]).replace(",", ";").replace(".", ",").encode()
    )
    assert session.eval("count(L)") == 4
    with pytest.warns(QlsWarning, match="skipped saving"):
        assert session.eval(script) == 4


@pytest.mark.parametrize(
    "code",
    [
        "Cash",
        "<>",
        "Cash | Fear",
        "~(Cash | Fear) - (Code - Snake)",
        "Cash - (Fear | <cash1>) | span(Code, rank=2)",
        "Cash & (Cash | Fear) | ~~Cash",
    ],
)
def test_a_set_round_trips_through_import(session, code):
    session.eval(f'option angle = 30; A = {code}; save (A) to "my-set.qls"')
    assert session.eval('import "my-set.qls"; MySet == A')


def test_a_set_saved_by_its_name_keeps_it(session):
    session.eval('Mine = Cash | Fear; save Mine to "my-set.qls"; Mine = <>')
    assert session.eval('import "my-set.qls"; Mine == Cash | Fear')


def test_the_last_value_is_named_after_its_file(session):
    session.eval('Cash | Fear; save _ to "my-set.qls"')
    assert session.eval('import "my-set.qls"; MySet == Cash | Fear')


def test_a_saved_set_names_its_model_and_holds_its_angle(session):
    session.eval('N = ~<red> @ default; option angle = 85; save N to "n.qls"')
    assert Path("n.qls").read_text() == "N = at_angle(~<red>, 85) @ default\n"


def test_the_full_text_is_saved_for_a_contextual_model(session, monkeypatch):
    monkeypatch.setattr(type(session.model), "is_contextual", True)
    session.eval('save text(T) to "t.qls"', T='cash1\n"cash2" cash1')
    assert Path("t.qls").read_text() == """T = text('cash1 "cash2" cash1')\n"""


def test_a_set_of_a_model_without_a_name_is_refused(session):
    session.model.save("m.qlm")
    with pytest.raises(QlsError, match="has no name"):
        session.eval('load "m.qlm" with limit=20; span(<cash1>); use start; save _ to "a.qls"')


@pytest.mark.filterwarnings("ignore:skipped 1 unknown word")
def test_sets_saved_by_version_0_1_import(session):
    Path("a.qls").write_text('A = span(<cash1, cash2>, rank=1) | drop(<cash3, xqzzy> | text(""), <>)\n')
    Path("b.qls").write_text("_ = ~<cash1>\n")
    assert session.eval('import "b.qls"; import "a.qls"; dim(A) + dim(~_)') == 3


def test_special_and_unknown_words_round_trip_through_import(session):
    session.eval('save (L) to "odd.qls"', L=SPECIAL_WORDS)
    with pytest.warns(QlsWarning, match="skipped"):
        assert list(session.eval('import "odd.qls"; Odd').words) == SPECIAL_WORDS


def test_a_deep_set_with_shared_branches_stays_small(session):
    session.eval("A = Cash\n" + "A = ~(A & A)\n" * 60 + "A = ~A\n" * 1000 + 'save (A) to "deep.qls"')
    assert Path("deep.qls").stat().st_size < 10_000
    assert session.eval('import "deep.qls"; Deep == Cash')


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ('save Cash & Fear to "a.csv"', "cannot save a set"),
        ('save expand(Cash) to "a.docx"', "cannot save a table"),
        ('save dim(Cash) to "a.txt"', "not a number"),
        ('save (L) to "a.qls"', "cannot be written"),
    ],
)
def test_a_failed_save_writes_nothing(session, code, message):
    with pytest.raises(QlsError, match=message):
        session.eval(code, L=["\"a,'"])
    assert not list(Path().iterdir())


def test_a_bad_row_leaves_the_old_file_intact(session):
    Path("docs.csv").write_text("id,text\n" + "1,cash1\n" * 5000 + "2,cash1,cash2\n")
    Path("out.csv").write_text("old")
    with pytest.raises(QlsError, match="line 5002"):
        session.eval('save score("docs.csv", Cash) to "out.csv" with existing=replace')
    assert Path("out.csv").read_text() == "old"
    assert len(list(Path().iterdir())) == 2
