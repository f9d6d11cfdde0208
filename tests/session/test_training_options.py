"""`init=` and `checkpoint=`, in `train` and in the functions that take its options."""

from pathlib import Path

import pytest

import qlsets
from qlsets import QlsError


@pytest.fixture
def model(session):
    return session.model


@pytest.fixture
def capture_options(session, model, monkeypatch):
    """A function that returns the options that a script in another directory passes to `stability`."""
    captured_options = []
    monkeypatch.setattr(
        "qlsets.language.builtins.models.measure_stability",
        lambda *args: captured_options.append(args[-1]) or qlsets.Table.from_columns(),
    )
    Path("scripts").mkdir()
    Path("scripts/c.txt").touch()
    model.save("scripts/m.qlm")

    def run(options, preamble=""):
        Path("scripts/s.qls").write_text(f'{preamble}\nstability("c.txt", "c.txt", {options})')
        session.run_file("scripts/s.qls")
        return captured_options[-1]

    return run


def test_init_is_a_model_of_the_session_or_a_file(capture_options, model):
    assert capture_options("init=start", "start = 3").init is model
    assert capture_options('init="m.qlm"').init == Path("scripts/m.qlm")
    assert capture_options("init=p", 'p = "m.qlm"').init == Path("scripts/m.qlm")
    assert capture_options('init="gensim:glove-twitter-25"').init == "gensim:glove-twitter-25"


@pytest.mark.parametrize(
    ("init", "message"),
    [("glove", "no model is called glove"), ('"absent.qlm"', "no such file"), ("3", "needs a model's name")],
)
def test_an_invalid_init_is_refused(capture_options, init, message):
    with pytest.raises(QlsError, match=message):
        capture_options(f"init={init}")


def test_a_checkpoint_need_not_exist(capture_options):
    assert capture_options('checkpoint="progress"').checkpoint == Path("scripts/progress")


def test_train_continues_from_a_named_model(session, model):
    Path("corpus.txt").write_text("red cat zebra\n" * 500)
    session.eval('train "corpus.txt" as start with init=start, min_count=1, epochs=1')
    assert (
        session.model is not model and session.model.dim == model.dim and len(session.model) == len(model) + 1
    )
