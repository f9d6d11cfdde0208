import pytest

import qlsets
from qlsets import QlsError


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_underscore_is_the_last_value(session):
    assert session.eval("2 + 3; x = 1; _ * 2") == 10
    before = session.eval("cos(cat, dog)")
    assert session.eval("use other; _") == before


def test_a_failed_statement_is_rolled_back(session, model, tmp_path):
    (tmp_path / "bad.txt").write_text("")
    (tmp_path / "half.qls").write_text("x = 3; use other; assert 1 > 2")
    session.eval("x = 1; 7")
    for code in ("x = 2; nosuchfunction()", "1 / 0", 'load "bad.txt" as m', 'import "half.qls"'):
        with pytest.raises(QlsError):
            session.eval(code)
    assert session.eval("x + _") == 8
    assert session.model is model
    with pytest.raises(QlsError, match="no model is called m"):
        session.eval("use m")


def test_statements_before_a_runtime_error_take_effect(session):
    with pytest.raises(QlsError):
        session.eval("x = 1; 1 / 0; x = 2")
    assert session["x"] == 1


def test_a_script_is_checked_before_any_of_it_runs(session, tmp_path):
    (tmp_path / "kept.qlm").write_text("mine")
    for last_statement in (
        "dim(Colour)",
        'save model to "kept.qlm"',
        'save model to "no/directory.qlm"',
        'train "a" with dim=0',
    ):
        with pytest.raises(QlsError):
            session.eval(f'save model to "first.qlm"\n{last_statement}')
    assert not (tmp_path / "first.qlm").exists()
    assert (tmp_path / "kept.qlm").read_text() == "mine"


def test_existing_keeps_or_replaces_the_file(session, tmp_path):
    path = tmp_path / "words.csv"
    path.write_text("mine")
    with pytest.warns(qlsets.QlsWarning, match="skipped saving words.csv"):
        session.eval('save words(<nosuchword>) to "words.csv" with existing=keep')
    assert path.read_text() == "mine"
    session.eval('save nearest(king - man + woman, 1) to "words.csv" with existing=replace')
    assert "queen" in path.read_text("utf-8")


def test_models_are_saved_loaded_and_named(session, other_model):
    session.eval('save model other to "other.qlm"; load "other.qlm" as news with limit=20')
    assert len(session.model) == 20
    assert session.eval("use start; cos(red, blue) @ news") == session.eval("cos(red, blue) @ other")
    assert session.eval("cos(news, news)") == 1


def test_a_list_made_under_a_model_keeps_its_words(session):
    expected = session.eval("nearest(cat, 20) @ other")["word"]
    assert session.eval("L = nearest(cat, 20) @ other; member(L, Color)")["word"] == expected


def test_a_value_is_searched_in_its_own_model(session):
    assert list(session.eval("nearest(cat @ other)")) == list(session.eval("nearest(cat) @ other"))
    assert list(session.eval("words((Color & Fruit) @ other)")) == list(
        session.eval("words(Color & Fruit) @ other")
    )


def test_imports_run_once_with_paths_relative_to_each_script(session, model, tmp_path):
    (tmp_path / "lib").mkdir()
    model.take_first(3).save(tmp_path / "lib" / "three.qlm")
    (tmp_path / "lib" / "a.qls").write_text('n = n + 1; import "b.qls"')
    (tmp_path / "lib" / "b.qls").write_bytes(b'\xef\xbb\xbfimport "a.qls"\r\nload "three.qlm"\r\n')
    session.eval('n = 0; import "lib/a.qls"; import "lib/../lib/a.qls"')
    assert session.eval('import "lib/a.qls"; n') == 1
    assert len(session.model) == 3


def test_option_values_are_read_by_type(session, model):
    assert session.eval("true = <cat>; auto = 3; option angle = auto; words(<red>, 1, own=true)")["word"] == [
        "red"
    ]
    assert dict(session.eval("info()").rows())["angle"] == model.angle != 60


def test_names_are_unicode_normalized(session):
    assert session.eval("cafe\u0301 = 2; caf\u00e9") == 2


def test_train_then_query(public_data):
    script = f"""
        train "{public_data}/corpus/ptb.train.txt.gz" as ptb with dim=32, epochs=3
        use default
        (member(bond, <stock, share, fund>) - member(mother, <stock, share, fund>)) @ ptb
    """
    assert qlsets.Session().eval(script) > 0.1


def test_the_headline_queries_on_glove(pretrained):
    session = qlsets.Session(pretrained / "glove.bin")
    session.eval("option angle = 60")
    assert round(session.eval("member(orange, span(Color & Fruit))"), 2) == 0.83
    assert round(session.eval("jaccard(<a,boy,walk>, <the,child,run>)"), 2) in (0.17, 0.33)
    assert session.eval("words(span(Color & Fruit), 5)")["word"][:3] == ["orange", "strawberry", "plum"]
    assert session.eval("nearest(king - man + woman, 3)")["word"][0] == "queen"
