import os
import subprocess
import sys

import numpy as np
import pytest

from qlsets import Embedding, QlsError, QlsWarning, Session, load
from qlsets.embeddings.formats import qlm

TEXT = "cat 0.1 0.2\ndog 0.3 0.4\n"


def count_reads(reports):
    """Count the files that were parsed, from the progress reports of their loads."""
    return sum(report.task.startswith("reading") and report.done == report.total for report in reports)


def test_a_file_is_converted_once_and_warns_every_time(cache_directory, write_file, monkeypatch):
    reports = []
    path = write_file(TEXT + "cat 1 1\n")
    with pytest.warns(QlsWarning, match="1 duplicate word") as warning_records:
        first, second = (load(path, progress=reports.append) for _ in range(2))
        assert count_reads(reports) == 1
        monkeypatch.setenv("QLSETS_CACHE_GB", "0")
        uncached_model = load(path, progress=reports.append)
    assert (len(warning_records), count_reads(reports)) == (3, 2)
    assert (
        len({(model.digest, model.angle, str(model.origin)) for model in (first, second, uncached_model)})
        == 1
    )


def test_a_changed_source_replaces_its_entry(cache_directory, write_file):
    path = write_file(TEXT)
    old_model, status = load(path), path.stat()
    write_file(TEXT.replace("cat", "rat"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (load(path).words[0], old_model.words[0], len(list(cache_directory.iterdir()))) == (
        "rat",
        "cat",
        1,
    )


def test_options_have_separate_entries(cache_directory, write_file):
    path = write_file(TEXT)
    assert [len(load(path, limit=limit)) for limit in (1, None, 1)] == [1, 2, 1]


def test_a_corrupt_entry_is_rebuilt(cache_directory, write_file):
    path = write_file(TEXT)
    load(path)
    with next(cache_directory.iterdir()).open("r+b") as entry:
        entry.seek(64)
        entry.write(b"\xff" * 4)
    assert load(path)["cat"][0] == np.float32(0.1)


def test_a_bad_file_leaves_no_entry(cache_directory, write_file):
    with pytest.raises(QlsError, match="line 3"):
        load(write_file(TEXT + "eel 0.5"))
    assert not list(cache_directory.iterdir())


def test_the_least_recently_used_entry_is_evicted(cache_directory, write_file, monkeypatch):
    reports = []
    monkeypatch.setenv("QLSETS_CACHE_GB", "0.00001")
    a, b, c = (write_file(TEXT, name) for name in "abc")
    for path in (a, b, a, c, a, c):
        load(path, progress=reports.append)
    assert (count_reads(reports), len(list(cache_directory.iterdir()))) == (3, 2)


def test_orphaned_temporary_files_are_removed(cache_directory, write_file):
    cache_directory.mkdir(parents=True)
    for name in (".old.tmp", ".busy.tmp"):
        (cache_directory / name).touch()
    os.utime(cache_directory / ".old.tmp", (0, 0))
    load(write_file(TEXT))
    assert [path.name for path in cache_directory.glob(".*")] == [".busy.tmp"]


def test_a_cache_that_cannot_be_written(cache_directory, write_file):
    cache_directory.parent.touch()
    with pytest.warns(QlsWarning, match="parsed on every load"):
        assert len(load(write_file(TEXT))) == 2


def test_a_large_qlm_is_verified_once_per_version(cache_directory, tmp_path, monkeypatch):
    calls, verify = [], qlm._verify_checksum
    monkeypatch.setattr(qlm, "_verify_checksum", lambda *args: calls.append(1) or verify(*args))
    Embedding(["a"], [[1, 2]]).save(path := tmp_path / "m.qlm")
    assert (len(load(path)), len(load(path)), len(calls)) == (1, 1, 1)
    path.write_bytes(path.read_bytes().replace(np.float32(2).tobytes(), np.float32(3).tobytes()))
    with pytest.raises(QlsError, match="do not match their checksum"):
        load(path)


def test_concurrent_processes_share_one_entry(cache_directory, tmp_path):
    model = Embedding(map(str, range(8000)), np.random.default_rng(0).normal(size=(8000, 100)))
    model.save(path := tmp_path / "m.bin")
    command = [
        sys.executable,
        "-PWerror",
        "-c",
        "import sys, qlsets; print(qlsets.load(sys.argv[1]).digest)",
        path,
    ]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {process.communicate()[0].strip() for process in processes} == {model.digest}
    assert len(list(cache_directory.iterdir())) == 1


def test_an_unordered_model_has_its_angle_from_the_cache_too(cache_directory, tmp_path):
    model = Session().model.take_first(300)
    words = sorted(model)
    (unordered_model := Embedding(words, model[words])).save(tmp_path / "m.bin")
    assert load(tmp_path / "m.bin").angle == unordered_model.angle
