"""Downloads and reads the build's inputs, except for WordNet's format and the encoders."""

import csv
import gzip
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

DATA_DIRECTORY = Path(__file__).parent


class Term(NamedTuple):
    """A row of terms.tsv. `zipf` is a lower bound on log10 of the occurrences in a billion words."""

    zipf: float
    related: list[str]
    definition: str


def fetch_debian_package(name: str, work_directory: Path) -> Path:
    """Download and unpack a package unless it is cached, and return its usr/share directory."""
    root = work_directory / name
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=work_directory) as temporary:
            subprocess.run(["apt-get", "download", name], cwd=temporary, check=True)
            [archive] = Path(temporary).glob("*.deb")
            subprocess.run(["dpkg-deb", "--extract", archive, name], cwd=temporary, check=True)
            Path(temporary, name).rename(root)
    return root / "usr" / "share"


def read_corpus(paths: list[Path]) -> list[str]:
    return [line for path in paths for line in gzip.decompress(path.read_bytes()).decode().splitlines()]


def read_emoji_annotations(share_directory: Path) -> dict[str, list[str]]:
    """Return the English CLDR name of each annotated character, followed by its keywords."""
    annotations: dict[str, list[str]] = {}
    tree = ElementTree.parse(share_directory / "unicode/cldr/common/annotations/en.xml")
    for element in tree.iter("annotation"):
        labels, known = (element.text or "").split(" | "), annotations.get(element.attrib["cp"], [])
        merged = labels + known if element.get("type") == "tts" else known + labels
        annotations[element.attrib["cp"]] = list(dict.fromkeys(merged))
    return annotations


def read_terms() -> dict[str, Term]:
    """Return the model-labelled terms. A row lists all the spellings and inflections that share it."""
    with (DATA_DIRECTORY / "terms.tsv").open(encoding="utf-8", newline="") as file:
        rows = csv.reader((line for line in file if not line.startswith("#")), delimiter="\t")
        return {
            form: Term(float(zipf), related.split(), definition)
            for forms, zipf, related, definition in rows
            for form in forms.split()
        }
