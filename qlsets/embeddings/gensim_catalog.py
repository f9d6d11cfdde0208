"""Models from gensim's catalogue, downloaded into the directory that gensim's own client uses."""

import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

lazy import pooch

from qlsets.core.errors import QlsError, format_list, suggest_choice
from qlsets.core.progress import Progress, report_progress

INDEX_URL = "https://raw.githubusercontent.com/RaRe-Technologies/gensim-data/master/list.json"
DOWNLOAD_URL = "https://github.com/RaRe-Technologies/gensim-data/releases/download"
TIMEOUT = 8.0  # seconds without data


@dataclass(slots=True)
class _DownloadProgress:
    """The progress bar interface that pooch calls. It sets `total` to the size in bytes, or 0 if unknown."""

    task: str
    total: int = 0
    byte_count: int = 0

    def update(self, chunk_size: int) -> None:
        self.byte_count += chunk_size
        # The task is complete only once the checksum has been verified.
        if not self.total or self.byte_count < self.total:
            report_progress(
                Progress(self.task, self.byte_count, self.total or None, f"{self.byte_count / 1e6:,.0f} MB")
            )

    def reset(self) -> None:
        """Do nothing: pooch calls this after the last chunk."""

    def close(self) -> None:
        """Do nothing: `fetch_model` reports completion."""


def _download_file(url: str, path: Path, checksum: str | None, progress: _DownloadProgress | None) -> None:
    """Download `url`. The file appears at `path` only if it is complete and matches `checksum`."""
    downloader = pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 18, timeout=TIMEOUT)
    # Unlike `pooch.retrieve`, this logs nothing to standard error.
    pooch.core.stream_download(url, path, checksum, downloader)


def _fetch_checksum(name: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        _download_file(INDEX_URL, path := Path(directory, "list.json"), None, None)
        content = path.read_bytes()
    try:
        index = json.loads(content)
        if name in index["corpora"]:
            raise QlsError(f"{name} in gensim's catalogue is a corpus, not a model")
        if name not in index["models"]:
            models = [model for model in index["models"] if not model.startswith("_")]
            hint = suggest_choice(name, models) or f"its models are {format_list(models, 20)}"
            raise QlsError(f"gensim's catalogue has no model {name}", hint)
        return f"md5:{index['models'][name]['checksum']}"
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{INDEX_URL} did not return a valid catalogue index") from error


def fetch_model(name: str) -> Path:
    """The path of the model `name`, which is downloaded and verified unless it exists."""
    if not re.fullmatch(r"\w[\w.-]{0,100}", name):
        raise QlsError(
            f"{name!r} is not a name in gensim's catalogue", 'try "gensim:glove-wiki-gigaword-300"'
        )
    data_directory = Path(os.environ.get("GENSIM_DATA_DIR") or Path("~/gensim-data").expanduser())
    # gensim takes any directory NAME for a complete download with a loader script, so never create one.
    gensim_path, path = data_directory / name / f"{name}.gz", data_directory / f"{name}.gz"
    if existing_path := next(filter(os.path.isfile, (gensim_path, path)), None):
        return existing_path
    task = f"downloading {name}"
    report_progress(Progress(task, 0, None))
    try:
        checksum = _fetch_checksum(name)
        _download_file(f"{DOWNLOAD_URL}/{name}/{name}.gz", path, checksum, _DownloadProgress(task))
    except (OSError, ValueError) as error:  # requests raises OSError, and a checksum mismatch ValueError
        hint = "check the network, or download the model elsewhere and load its file"
        raise QlsError(f"cannot download {name}: {error}", hint) from error
    finally:
        report_progress(Progress(task, 1, 1))
    return path
