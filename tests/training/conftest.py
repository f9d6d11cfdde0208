import numpy as np
import pytest


@pytest.fixture(scope="session")
def topic_lines():
    """Lines that each use one of six topics. Word `t2w5` belongs to topic 2, and `the` to all."""
    rng = np.random.default_rng(0)
    lines = []
    for topic in rng.integers(6, size=2000):
        words = [f"t{topic}w{word}" for word in rng.integers(12, size=9)]
        words.insert(rng.integers(9), "the")
        lines.append(" ".join(words))
    return lines


@pytest.fixture(scope="session")
def zipf_lines():
    """Token lists with many rare words, so that most pairs never co-occur and index rows wrap around."""
    rng = np.random.default_rng(1)
    weights = 1 / np.arange(1, 4001)
    tokens = [f"w{word}" for word in rng.choice(4000, 40_000, p=weights / weights.sum())]
    boundaries = [0, *np.sort(rng.choice(len(tokens), 2000, replace=False)), len(tokens)]
    return [tokens[boundaries[i] : boundaries[i + 1]] for i in range(len(boundaries) - 1)]


@pytest.fixture
def topics_file(topic_lines, tmp_path):
    path = tmp_path / "topics.txt"
    path.write_text("\n".join(topic_lines) + "\n")
    return path


@pytest.fixture
def small_blocks(monkeypatch):
    """Give a small corpus the structure of a large one: many rounds of 8 blocks, and several segments."""
    monkeypatch.setattr("qlsets.training.schedule._MAX_BLOCK_SIZE", 1000)
    monkeypatch.setattr("qlsets.training.schedule._MIN_ROUNDS", 1)
    monkeypatch.setattr("qlsets.training.schedule._BLOCKS_PER_THREAD", 2)
    monkeypatch.setattr("qlsets.training.schedule._MAX_REPLICAS", 8)
    monkeypatch.setattr("qlsets.training.kernels.pairs._SEGMENT_SIZE_RANGE", (50_000, 50_000))
