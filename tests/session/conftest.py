import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qlsets

WORDS = ["red", "blue", "green", "pink", "apple", "pear", "plum", "orange", "cat", "dog", "cow", "hen"]


def build_toy_model(seed):
    """Each group of four WORDS has a common direction, and all WORDS have another."""
    rng = np.random.default_rng(seed)
    topics = np.repeat(rng.standard_normal((3, 48)), 4, axis=0) + rng.standard_normal(48)
    words = [*WORDS, *(f"filler{number}" for number in range(100))]
    matrix = rng.standard_normal((len(words), 48))
    matrix[: len(WORDS)] += topics
    return qlsets.Embedding(words, matrix, counts=range(1000, 1000 - len(words), -1))


@pytest.fixture(autouse=True)
def _temporary_cwd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def create_session():
    start_model, other_model = build_toy_model(1), build_toy_model(2)

    def create_toy_session():
        session = qlsets.Session(start_model)
        session.add_model("other", other_model)
        return session

    create_toy_session.other_model = other_model
    return create_toy_session


@pytest.fixture
def session(create_session):
    return create_session()


@pytest.fixture
def trained_corpora(monkeypatch):
    """The corpora passed to a stub trainer. These tests cover the session, not training."""
    corpora = []
    monkeypatch.setattr(
        "qlsets.language.statements.actions.train",
        lambda corpus, _: corpora.append(corpus) or build_toy_model(3),
    )
    Path("corpus.txt").write_text("red cat\n")
    return corpora


@pytest.fixture
def run_python():
    """A function that runs a program in a subprocess, and returns its standard output."""

    def run(program, *arguments, **options):
        executable = [sys.executable, "-c", program, *map(os.fspath, arguments)]
        process = subprocess.run(executable, capture_output=True, text=True, **options)
        assert (process.returncode, process.stderr) == (0, "")
        return process.stdout

    return run
