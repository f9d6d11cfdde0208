import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes bytes or text verbatim, by default under a name with no extension."""

    def write_file(content, name="model"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """The entry directory of an empty cache that accepts files of any size."""
    monkeypatch.setenv("QLSETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("qlsets.embeddings.formats.opening.MIN_CACHED_BYTES", 1)
    return tmp_path / "cache" / "converted"
