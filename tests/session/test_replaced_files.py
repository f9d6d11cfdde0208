"""`existing=replace` destroys no source of the saved value, and changes no name that is already bound."""

import pickle
import sys
from pathlib import Path

import pytest

from qlsets import QlsError

OLD_ROWS = "text,word\nred cat,red\nblue dog,blue\n"
REPLACE_TEMPLATE = 'save table("new.csv") to "{}" with existing=replace'


@pytest.fixture(autouse=True)
def _input_files(_temporary_cwd):
    Path("docs").mkdir()
    Path("docs/a.csv").write_text(OLD_ROWS)
    Path("new.csv").write_text("text,word\nplum,plum\n")
    Path("symlink.csv").symlink_to("docs/a.csv")


@pytest.mark.parametrize("target", ["docs/a.csv", "symlink.csv", "hardlink.csv"])
@pytest.mark.parametrize(
    "code", ['save score("-", <red>)', 'table("/dev/stdin"); save _', 'train "-"; save nearest(cat)']
)
def test_replace_refuses_the_file_behind_standard_input(session, trained_corpora, monkeypatch, code, target):
    Path("hardlink.csv").hardlink_to("docs/a.csv")
    with Path("docs/a.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(QlsError, match="would destroy it"):
            session.eval(f'{code} to "{target}" with existing=replace')
        session.eval(f'{code} to "new.csv" with existing=replace')
    assert Path("docs/a.csv").read_text() == OLD_ROWS


@pytest.mark.parametrize("prior_code", ["Old", "1"])
@pytest.mark.parametrize(("source", "target"), [("docs/a.csv", "symlink.csv"), ("symlink.csv", "docs/a.csv")])
def test_a_backup_holds_the_previous_rows(session, prior_code, source, target):
    replace_code = REPLACE_TEMPLATE.format(target)
    session.eval(
        f'Old = table("{source}"); {prior_code}; {replace_code}; {replace_code}; save Old to "backup.csv"'
    )
    assert session.eval('table("backup.csv")')["word"] == ["red", "blue"]
    assert session.eval(f'table("{source}")')["word"] == ["plum"]


@pytest.mark.parametrize(
    "expression",
    [
        'table("docs/a.csv")',
        'read("docs/a.csv")',
        'dictionary("docs/a.csv", word="word", category="text")',
        'score("docs/a.csv", <red>)',
        'score("docs", <red>, column=text)',
        'search("docs/*.csv", <red>, column=text)',
    ],
)
def test_a_binding_keeps_its_input_under_any_model_and_in_a_pickle(session, expression):
    def evaluate_rows(session, code):
        value = session.eval(code)
        return getattr(value, "categories", None) or list(value)

    expected = [evaluate_rows(session, f"{expression} @ {model}") for model in ("start", "other")]
    session.eval(
        f"Old = {expression}; Old; def get(x) = Old; Old = 0; {REPLACE_TEMPLATE.format('docs/a.csv')}"
    )
    for candidate in (session, pickle.loads(pickle.dumps(session))):
        assert evaluate_rows(candidate, expression) != expected[0]
        assert [evaluate_rows(candidate, f"get(0) @ {model}") for model in ("start", "other")] == expected


def test_an_external_edit_reaches_the_binding(session):
    Path("list.txt").write_text("red\n")
    session.eval('L = read("list.txt"); save L | <cat> to "list.txt" with existing=replace')
    assert session["L"].words == ("red",)
    Path("list.txt").write_text("red\ndog\n")
    session.eval('save L to "list.txt" with existing=replace')
    assert session["L"].words == ("red", "dog") == tuple(Path("list.txt").read_text().split())


def test_a_hard_link_to_the_replaced_file_still_follows_its_own_file(session):
    Path("hardlink.csv").hardlink_to("docs/a.csv")
    session.eval(
        f'A = table("docs/a.csv"); B = table("hardlink.csv"); {REPLACE_TEMPLATE.format("docs/a.csv")}'
    )
    Path("hardlink.csv").write_text("word\nhen\n")
    assert (session["A"]["word"], session["B"]["word"]) == (["red", "blue"], ["hen"])


def test_the_last_value_of_a_pickled_session_protects_its_source(session):
    session.eval('score("docs/a.csv", <red>)')
    with pytest.raises(QlsError, match="would destroy it"):
        pickle.loads(pickle.dumps(session)).eval('save _ to "docs/a.csv" with existing=replace')


def test_a_change_of_mode_is_not_an_edit(session):
    session.eval(f'Old = table("docs/a.csv"); {REPLACE_TEMPLATE.format("docs/a.csv")}')
    Path("docs/a.csv").chmod(0o600)
    assert session.eval("Old")["word"] == ["red", "blue"]
