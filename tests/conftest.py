import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import qlsets

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
TOPICS = ("cash", "fear", "code", "snake", "sport")


def fail_unexpected_skip(report):
    """Fail a skipped test or module whose reason does not match the regex QLSETS_ALLOWED_SKIPS, if set."""
    pattern = os.environ.get("QLSETS_ALLOWED_SKIPS")
    if pattern is not None and report.skipped and not re.search(pattern, reason := report.longrepr[2]):
        report.outcome, report.longrepr = "failed", f"unexpected skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_unexpected_skip((yield))


@pytest.fixture(scope="session")
def public_data():
    """The directory of public corpora and test sets, which cannot be distributed with the project."""
    directory = Path(os.environ.get("QLSETS_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("the public data is absent; set QLSETS_DATA to its directory")
    return directory


@pytest.fixture(scope="session")
def pretrained():
    """The directory that contains glove.bin and googlenews.txt."""
    if "QLSETS_VECTORS" not in os.environ:
        pytest.skip("no pretrained vectors; set QLSETS_VECTORS to their directory")
    return Path(os.environ["QLSETS_VECTORS"])


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache_directory(tmp_path_factory):
    """Keep tests and their subprocesses out of the user's cache directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QLSETS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def topics():
    """40 words per topic, and noise words. Later topics have more variance, and python is in two."""
    rng = np.random.default_rng(1)
    centres = dict(zip(TOPICS, np.eye(64)[: len(TOPICS)], strict=True))
    vectors = {
        f"{topic}{number}": centre + rng.normal(0, 0.06 + 0.012 * topic_index, 64)
        for number in range(40)
        for topic_index, (topic, centre) in enumerate(centres.items())
    }
    vectors["python"] = centres["code"] + centres["snake"] + rng.normal(0, 0.05, 64)
    vectors |= {word: centres["cash"] + rng.normal(0, 0.01, 64) for word in ("Cash0", "$", "café", "=sum")}
    vectors |= {f"other{number}": rng.normal(0, 0.15, 64) for number in range(400)}
    return qlsets.Embedding(list(vectors), np.array(list(vectors.values())))


@pytest.fixture
def session(topics, tmp_path, monkeypatch):
    """A session in an empty directory, with five seeds for each topic: Cash, Fear, Code, Snake, Sport."""
    monkeypatch.chdir(tmp_path)
    session = qlsets.Session(model=topics)
    for topic in TOPICS:
        session.eval(f"{topic.title()} = <{', '.join(f'{topic}{number}' for number in range(5))}>")
    return session


@pytest.fixture
def file(tmp_path):
    """A function that writes str or bytes `content` to `name` in tmp_path, and returns the path."""

    def write_file(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file
