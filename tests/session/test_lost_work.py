import os
from pathlib import Path

import pytest
from qlsets.repl.shell.scripts import check_sources

import qlsets
from qlsets import QlsError
from qlsets.core.spans import SourceText
from qlsets.session.running import save_recovery_models


def test_a_file_pruned_after_a_reset_stays_pruned(session):
    Path("l.txt").write_text("red\nblue\n")
    query = session.compile('count(read("l.txt"))')
    assert query() == 2
    session.reset()
    assert session.eval('L = read("l.txt"); count(L)') == 2
    Path("l.txt").write_text("red\n")
    session.eval('save L to "l.txt" with existing=replace')
    assert Path("l.txt").read_text() == "red\n"
    assert query() == 1


def test_an_immediate_edit_of_the_same_size_is_detected(session):
    session.eval('L = read("l.txt")')
    for word in ["cat", "dog", "cow", "hen"] * 3:
        Path("l.txt").write_text(word)
        assert session["L"].words == (word,)


def test_a_query_stats_only_the_files_that_it_reads(session, monkeypatch):
    Path("docs").mkdir()
    Path("docs/1.txt").write_text("red cat")
    session.eval('T = score("docs", <red>); T')
    Path("docs/2.txt").write_text("blue dog")
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", None)
        assert session.eval("count(_) + count(<red>)") == 2
    assert session.eval("count(T)") == 2


@pytest.mark.parametrize(
    "code",
    [
        'save score("docs/a.csv", <red>) to "docs/a.csv"',
        'T = score("docs/*.csv", <red>, column=text); save T to "docs/../docs/a.csv"',
        'score("docs", <red>); save _ to "link.csv"',
        'train "corpus.txt"; save model to "corpus.txt"',
        'train "docs"; save nearest(cat) to "docs/a.csv"',
    ],
)
def test_replace_refuses_a_source_of_the_value(session, trained_corpora, code):
    Path("docs").mkdir()
    Path("docs/a.csv").write_text("id,text\n1,red cat\n")
    Path("link.csv").symlink_to("docs/a.csv")
    with pytest.raises(QlsError, match="would destroy it"):
        session.eval(f"{code} with existing=replace")
    assert Path("docs/a.csv").read_text() == "id,text\n1,red cat\n"
    assert not trained_corpora


@pytest.mark.parametrize(
    ("next_statement", "message"),
    [
        ('save model to "directory.qlm" with existing=replace', "it is a directory"),
        ('save model to "directory.qlm" with existing=keep', "it is a directory"),
        ('save model to "locked.qlm" with existing=replace', "read-only"),
        ('save model to "m.bin" with dtype=int8', "int8"),
        (f'save model to "{"m" * 300}.qlm"', "cannot write"),
        ('save model to "m.qlm"; save model to "./m.qlm"', "saved twice"),
        ('evaluate("absent.csv")', "no such file"),
        ('def f(p) = read(p); L = f("absent.txt"); find 3 w by member(w, L)', "no such file"),
        ('import "lib.qls"', "no such file"),
        ('save <red> to "a.txt"; train "absent.txt"', "no such file"),
        ('train "corpus.txt" with init="absent.qlm"', "no such file"),
        ('train "corpus.txt" with init=glove', "no model is called glove"),
    ],
)
def test_preflight_detects_errors_before_training(session, trained_corpora, next_statement, message):
    Path("directory.qlm").mkdir()
    Path("locked.qlm").touch(0o444)
    Path("lib.qls").write_text('score("absent", <red>)')
    code = f'train "corpus.txt"\n{next_statement}'
    for run_or_check in (
        lambda: session.eval(code),
        lambda: check_sources(session.state, [SourceText(code)]),
    ):
        with pytest.raises(QlsError, match=message):
            run_or_check()
    assert not trained_corpora


def test_preflight_detects_a_read_only_directory(session, trained_corpora):
    Path("out").mkdir(0o555)
    # The superuser may write anywhere but in /proc.
    directory = "/proc" if os.access("out", os.W_OK) else "out"
    with pytest.raises(QlsError, match="cannot write"):
        session.eval(f'train "corpus.txt"; save model to "{directory}/m.qlm"')
    assert not trained_corpora


@pytest.mark.filterwarnings("ignore:skipped saving")
def test_preflight_allows_generated_files_and_missing_unused_inputs(session, trained_corpora):
    Path("made").mkdir()
    Path("done.csv").touch()
    script = """
        save <red, cat> to "made/a.txt"
        save score("absent", <red>) to "done.csv" with existing=keep
        Unused = read("absent.txt")
        train "made" with checkpoint="new"
        count(read("made/a.txt")) + count(score("made/*.txt", <red>))
    """
    assert session.eval(script) == 3


def test_a_failed_script_keeps_the_models_that_it_had_not_saved(session, trained_corpora):
    Path("unsaved-model-1.qlm").write_text("earlier")
    Path("s.qls").write_text(
        'train "corpus.txt" as a; save model to "a.qlm"; train "corpus.txt"; cos(xq, cat)'
    )
    with pytest.raises(QlsError, match="unknown word") as exception_info:
        session.run_file("s.qls")
    (note,) = exception_info.value.__notes__
    assert note.endswith(str(Path("unsaved-model-2.qlm").absolute()))
    assert qlsets.load("unsaved-model-2.qlm").digest == session.model.digest
    assert Path("unsaved-model-1.qlm").read_text() == "earlier"


def test_a_failed_import_writes_a_recovery_model(session, trained_corpora):
    Path("s.qls").write_text('train "corpus.txt" as a; assert 1 > 2')
    with pytest.raises(QlsError, match="assertion") as exception_info:
        session.eval('import "s.qls"')
    assert "unsaved-model-1.qlm" in exception_info.value.__notes__[0]
    assert session.state.unsaved_handles == []


def test_a_recovery_model_is_written_outside_its_corpus(session, trained_corpora):
    session.eval('train "."')
    (note,) = save_recovery_models(session.state)
    assert Path(note.rpartition(" in ")[2]).is_file()
    assert list(Path().iterdir()) == [Path("corpus.txt")]
