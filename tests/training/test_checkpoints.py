import errno
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.training import word2vec
from qlsets.training.checkpoint import Checkpoint

SMALL_OPTIONS = {"dim": 12, "epochs": 3, "sample": 0}


@pytest.fixture
def train_until_checkpoint(monkeypatch):
    """A function that trains until the first checkpoint is saved."""

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    def train(corpus, **options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Checkpoint, "save", save_and_stop)
            qlsets.train(corpus, **options)

    save = Checkpoint.save
    return train


def test_a_killed_run_resumes_to_the_same_bytes(topics_file, tmp_path, monkeypatch):
    options = SMALL_OPTIONS | {"checkpoint": str(tmp_path / "run")}
    script = f"""
import os, signal, qlsets
def kill(report):
    if report.detail.startswith("epoch 2"):
        os.kill(os.getpid(), signal.SIGKILL)
qlsets.train({str(topics_file)!r}, progress=kill, **{options})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    (tmp_path / "run" / ".checkpoint.npz.0123.tmp").write_text("truncated")
    reports = []
    resumed_model, expected_model = (
        qlsets.train(topics_file, progress=reports.append, **options),
        qlsets.train(topics_file, **SMALL_OPTIONS),
    )
    assert not any(report.detail.startswith("epoch 1") for report in reports)
    assert (resumed_model.digest, resumed_model.origin) == (expected_model.digest, expected_model.origin)
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["checkpoint.npz"]
    monkeypatch.delattr(word2vec, "run_rounds")
    assert qlsets.train(topics_file, **options).digest == expected_model.digest


def test_a_mismatched_checkpoint_is_rejected_and_kept(topic_lines, tmp_path):
    qlsets.train(topic_lines, checkpoint=tmp_path, **SMALL_OPTIONS)
    saved = (tmp_path / "checkpoint.npz").read_bytes()
    with pytest.raises(QlsError, match="has dim=12, not 8"):
        qlsets.train(topic_lines, checkpoint=tmp_path, **SMALL_OPTIONS | {"dim": 8})
    with pytest.raises(QlsError, match="another corpus"):
        qlsets.train(topic_lines[1:], checkpoint=tmp_path, **SMALL_OPTIONS)
    assert (tmp_path / "checkpoint.npz").read_bytes() == saved
    (tmp_path / "checkpoint.npz").write_bytes(saved[:999])
    with pytest.raises(QlsError, match="damaged"):
        qlsets.train(topic_lines, checkpoint=tmp_path, **SMALL_OPTIONS)
    with pytest.raises(QlsError, match="cannot create the checkpoint directory"):
        qlsets.train(topic_lines, checkpoint=tmp_path / "checkpoint.npz", **SMALL_OPTIONS)


@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
def test_a_run_resumes_within_an_epoch_on_other_threads(
    zipf_lines, tmp_path, small_blocks, train_until_checkpoint, arch
):
    expected_model = qlsets.train(zipf_lines, arch=arch, threads=1, **SMALL_OPTIONS)
    for threads in 2, 8:
        train_until_checkpoint(zipf_lines, arch=arch, checkpoint=tmp_path, threads=threads, **SMALL_OPTIONS)
    with np.load(tmp_path / "checkpoint.npz") as saved:
        assert 0 < saved["epochs"] < 1
    resumed_model = qlsets.train(zipf_lines, arch=arch, checkpoint=tmp_path, threads=3, **SMALL_OPTIONS)
    assert (resumed_model.digest, resumed_model.origin) == (expected_model.digest, expected_model.origin)


@pytest.mark.parametrize("subdirectory", [".", "run"])
def test_a_checkpoint_may_be_in_the_corpus_directory(topics_file, train_until_checkpoint, subdirectory):
    directory = topics_file.parent
    expected_model = qlsets.train(directory, **SMALL_OPTIONS)
    train_until_checkpoint(directory, checkpoint=directory / subdirectory, **SMALL_OPTIONS)
    with pytest.warns(QlsWarning, match="1 system file"):
        resumed_model = qlsets.train(directory, checkpoint=directory / subdirectory, **SMALL_OPTIONS)
    assert resumed_model.digest == expected_model.digest


def test_a_failed_save_warns_once_and_training_continues(topic_lines, tmp_path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", raise_disk_full)
    with pytest.warns(QlsWarning, match="No space left.*training continues") as caught_warnings:
        model = qlsets.train(topic_lines, checkpoint=tmp_path, **SMALL_OPTIONS)
    assert len(caught_warnings) == 1
    assert model.digest == qlsets.train(topic_lines, **SMALL_OPTIONS).digest
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_of_version_0_1_resumes_with_its_tokens(tmp_path, train_until_checkpoint):
    """Version 0.1 made the fixture with these options, and was stopped after two epochs."""
    directory = shutil.copytree(Path(__file__).with_name("checkpoint-0.1"), tmp_path / "run")
    options = {"dim": 4, "min_count": 1, "sample": 0, "epochs": 4, "checkpoint": directory}
    with pytest.raises(QlsError, match="has phrases=False"):
        qlsets.train(directory / "corpus.txt", phrases=True, **options)
    train_until_checkpoint(directory / "corpus.txt", **options)
    model = qlsets.train(directory / "corpus.txt", **options)
    assert list(model.words)[:9] == ["the", "isn't", "near", "amp", "e", "mail", "from", "u", "s"]
    assert model.origin["loss"][:2] == [3.9419, 3.3661]
    assert 2 < model.origin["loss"][3] < model.origin["loss"][2] < 3.3661
    assert "tokenizer" not in model.origin
    with np.load(directory / "checkpoint.npz") as saved:
        assert (model.matrix == saved["inputs"]).all()


def test_a_checkpoint_of_version_0_2_resumes_with_its_links_and_phrases(tmp_path, train_until_checkpoint):
    """Version 0.2 made the fixture with these options, and was stopped after two epochs."""
    directory = shutil.copytree(Path(__file__).with_name("checkpoint-0.2"), tmp_path / "run")
    corpus, options = directory / "corpus.txt", {"dim": 4, "min_count": 1, "sample": 0, "epochs": 4}
    options |= {"phrases": True, "checkpoint": directory}
    with pytest.raises(QlsError, match="has lowercase=True"):
        qlsets.train(corpus, lowercase=False, **options)
    train_until_checkpoint(corpus, **options)
    model = qlsets.train(corpus, **options)
    assert {"new_york", "city", "bank", "https://example.org/a.html"} <= set(model.words)
    assert model.origin["loss"][:2] == [4.1674, 3.7953]
    assert model.origin["loss"][2:] == pytest.approx([2.9128, 2.7318], abs=0.1)
