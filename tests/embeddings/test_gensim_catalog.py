"""Downloads from gensim's catalogue, against a mock server on the loopback interface."""

import functools
import gzip
import hashlib
import http.server
import json
import socket
import threading

import pytest

from qlsets import QlsError, load

# Stored uncompressed and padded with blank lines, so that the download takes several chunks.
DATA = gzip.compress(b"2 2\ncat 0.1 0.2\ndog 0.3 0.4\n" + (b" " * 999 + b"\n") * 600, compresslevel=0)


@pytest.fixture
def set_server_port(tmp_path, monkeypatch):
    """Direct downloads to a loopback port, and into `tmp_path / "data"`."""

    def set_server_port(port):
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "data"))
        monkeypatch.setattr("qlsets.embeddings.gensim_catalog.DOWNLOAD_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setattr(
            "qlsets.embeddings.gensim_catalog.INDEX_URL", f"http://127.0.0.1:{port}/list.json"
        )

    return set_server_port


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def server_root(tmp_path, set_server_port):
    root = tmp_path / "host"
    (root / "tiny-2").mkdir(parents=True)
    (root / "tiny-2" / "tiny-2.gz").write_bytes(DATA)
    entry = {"file_name": "tiny-2.gz", "parts": 1, "checksum": hashlib.md5(DATA).hexdigest()}
    (root / "list.json").write_text(json.dumps({"corpora": {"text8": {}}, "models": {"tiny-2": entry}}))
    handler = functools.partial(QuietHandler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        set_server_port(server.server_port)
        yield root
        server.shutdown()


def test_a_download_reports_progress_and_is_kept(server_root, capfd, tmp_path):
    reports = []
    assert list(load("gensim:tiny-2", progress=reports.append).words) == ["cat", "dog"]
    first, *partial_reports, last = (report for report in reports if report.task == "downloading tiny-2")
    assert (first.done, last.done) == (0, last.total)
    assert partial_reports
    assert all(0 < report.done < report.total == len(DATA) for report in partial_reports)
    assert capfd.readouterr() == ("", "")
    # A directory tiny-2 without a loader script would break gensim's own client.
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["tiny-2.gz"]
    (server_root / "list.json").unlink()
    assert len(load("gensim:tiny-2", limit=1)) == 1


def test_a_model_that_gensim_downloaded_is_reused(server_root, tmp_path):
    (tmp_path / "data").mkdir()
    (server_root / "tiny-2").rename(tmp_path / "data" / "tiny-2")
    (server_root / "list.json").unlink()
    assert list(load("gensim:tiny-2").words) == ["cat", "dog"]


@pytest.mark.parametrize(
    ("name", "message"), [("tiny-3", "did you mean tiny-2"), ("text8", "is a corpus"), ("../x", "not a name")]
)
def test_invalid_names(server_root, name, message):
    with pytest.raises(QlsError, match=message):
        load(f"gensim:{name}")


def test_a_corrupt_download_is_deleted_and_can_be_retried(server_root, tmp_path):
    (server_root / "tiny-2" / "tiny-2.gz").write_bytes(DATA[:-1])
    with pytest.raises(QlsError, match=r"cannot download tiny-2: MD5 hash .* does not match"):
        load("gensim:tiny-2")
    assert not list((tmp_path / "data").iterdir())
    (server_root / "tiny-2" / "tiny-2.gz").write_bytes(DATA)
    assert len(load("gensim:tiny-2")) == 2


def test_a_missing_file(server_root):
    (server_root / "tiny-2" / "tiny-2.gz").unlink()
    with pytest.raises(QlsError, match="cannot download tiny-2: 404"):
        load("gensim:tiny-2")


@pytest.mark.parametrize("content", ["<html>Log in</html>", "[]", "{}"])
def test_an_invalid_index(server_root, content):
    (server_root / "list.json").write_text(content)
    with pytest.raises(QlsError, match="did not return a valid catalogue index"):
        load("gensim:tiny-2")


@pytest.mark.parametrize("is_listening", [False, True])
def test_a_refused_connection_and_a_timeout(set_server_port, monkeypatch, is_listening):
    monkeypatch.setattr("qlsets.embeddings.gensim_catalog.TIMEOUT", 0.05)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        set_server_port(server.getsockname()[1])
        with pytest.raises(QlsError, match=r"cannot download tiny-2: .*\nhint: check the network"):
            load("gensim:tiny-2")
