import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from qlsets import QlsError, QlsWarning
from qlsets.io.writing import write_atomically


@pytest.fixture(params=["hard links", "none"])
def path(request, tmp_path, monkeypatch):
    def raise_eperm(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "none":
        monkeypatch.setattr(os, "link", raise_eperm)
    return tmp_path / "file"


@pytest.mark.parametrize(
    ("existing", "expectation"), [("error", pytest.raises(QlsError)), ("keep", pytest.warns(QlsWarning))]
)
def test_a_file_created_during_the_write_is_kept(path, existing, expectation):
    with expectation, write_atomically(path, existing) as file:
        file.write(b"late")
        path.write_text("first")
    assert [(child, child.read_text()) for child in path.parent.iterdir()] == [(path, "first")]


def test_exactly_one_concurrent_writer_succeeds(path):
    barrier = Barrier(8)

    def write_index(index):
        with write_atomically(path, "error") as file:
            file.write(b"%d" % index)
            barrier.wait()

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(write_index, index) for index in range(8)]
    assert [index for index, future in enumerate(futures) if not future.exception()] == [
        int(path.read_text())
    ]


def test_replace_keeps_the_mode_and_refuses_a_read_only_file(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    with write_atomically(path, "replace") as file:
        file.write(b"new")
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(QlsError, match="read-only"), write_atomically(path, "replace"):
        path.chmod(0o400)
    assert path.read_text() == "new"


def test_sigterm_leaves_no_temporary_file(tmp_path):
    program = """
import pathlib, signal
from qlsets.io.writing import write_atomically
with write_atomically(pathlib.Path("file"), "error"):
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
