"""A model pickles as a reference to its file."""

import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest

from qlsets import Embedding, QlsError, Session, load

MATRIX = np.random.default_rng(0).normal(size=(500, 20))
WORDS = [f"w{row}" for row in range(500)]


@pytest.fixture(params=["m.qlm", "m.bin"])
def path(tmp_path, request):
    Embedding(WORDS, MATRIX).save(tmp_path / request.param)
    return tmp_path / request.param


def pickle_and_release(create_model):
    """Return the pickle of a model that has been garbage-collected."""
    data = pickle.dumps(create_model())
    gc.collect()
    return data


def test_a_pickle_is_small_and_gives_the_same_object(path):
    for model in (load(path), load(path), load(path, limit=9), Session().model):
        assert len(data := pickle.dumps(model)) < 600
        assert pickle.loads(data) is model


def test_another_process_resolves_pickles_and_its_load_to_one_model(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    data = pickle.dumps([pickle.dumps(load(path.name)), pickle.dumps(load(path))])
    script = (
        "import pickle, qlsets, sys; model = qlsets.load(sys.argv[1]);"
        "assert all(pickle.loads(data) is model for data in pickle.load(sys.stdin.buffer))"
    )
    subprocess.run([sys.executable, "-P", "-c", script, path], input=data, check=True, cwd="/")


def test_the_options_of_the_load_are_kept(path):
    assert len(pickle.loads(pickle_and_release(lambda: load(path, limit=9)))) == 9


def test_a_changed_or_missing_file_is_an_error(path):
    data = pickle_and_release(lambda: load(path))
    Embedding(WORDS, -MATRIX).save(path, existing="replace")
    with pytest.raises(QlsError, match=f"{path.name} has changed since it was pickled"):
        pickle.loads(data)
    path.unlink()
    with pytest.raises(QlsError, match=r"cannot unpickle .* no such file"):
        pickle.loads(data)


def test_a_model_with_no_file_is_pickled_by_value():
    data = pickle_and_release(lambda: Embedding(["a", "B"], np.eye(2), [2, 1]))
    model = pickle.loads(data)
    assert (model["b"].tolist(), model.counts.tolist()) == ([0, 1], [2, 1])
    assert not model.matrix.flags.writeable
    assert pickle.loads(data) is model
