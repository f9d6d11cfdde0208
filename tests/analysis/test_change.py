"""`changed` on synthetic corpora with known changes."""

import gzip
import random

import numpy as np
import pytest

import qlsets
from qlsets.analysis.change import compute_q_values

TOPICS = "abcdef"
QUERY = "changed(old, new, 500, dim=16, epochs=3, sample=0)"


def generate_lines(seed, count=6000, boosted_words=(), swaps=()):
    """Each line has words of one topic, whose frequencies follow Zipf's law."""
    rng, replacements = random.Random(seed), dict(swaps) | {b: a for a, b in swaps}
    words = {topic: [f"{topic}{rank}" for rank in range(60)] for topic in TOPICS}
    weights = {
        t: [(1 + 7 * (w in boosted_words)) / (r + 2) ** 1.4 for r, w in enumerate(words[t])] for t in TOPICS
    }
    topics = rng.choices(TOPICS, k=count)
    return [" ".join(replacements.get(w, w) for w in rng.choices(words[t], weights[t], k=10)) for t in topics]


@pytest.fixture(scope="module")
def session():
    return qlsets.Session()


def collect_discoveries(table):
    return {row["word"] for row in table if row["q"] <= 0.05}


@pytest.mark.parametrize("size", [6000, 1000])
def test_two_samples_of_one_language_do_not_differ(session, size):
    table = session.eval(QUERY, old=generate_lines(1), new=generate_lines(2, size))
    assert len(table) > 150
    assert not collect_discoveries(table)


def test_swapped_words_come_first_with_their_old_and_new_neighbours(session):
    old, new = generate_lines(1), generate_lines(2, swaps=[("a9", "b12"), ("c20", "d7")])
    table = session.eval(QUERY, old=old, new=new)
    assert set(table["word"][:4]) == {"a9", "b12", "c20", "d7"} <= collect_discoveries(table)
    row = next(row for row in table if row["word"] == "a9")
    assert {word[0] for word in row["old_neighbours"].split(", ")} == {"a"}
    assert {word[0] for word in row["new_neighbours"].split(", ")} == {"b"}
    assert [row["old_count"], row["new_count"]] == [" ".join(side).split().count("a9") for side in (old, new)]


def test_a_frequency_change_alone_is_not_reported(session):
    table = session.eval(QUERY, old=generate_lines(1), new=generate_lines(2, boosted_words={"a30", "b40"}))
    row = next(row for row in table if row["word"] == "a30")
    assert row["new_count"] > 4 * row["old_count"]
    assert not collect_discoveries(table) & {"a30", "b40"}


def test_files_tables_and_threads_give_one_table(session, tmp_path):
    old, new = generate_lines(1, 500), generate_lines(2, 500)
    (tmp_path / "old.txt").write_text("\n".join(old))
    (tmp_path / "new.csv").write_text("id,text\n" + "".join(f"{i},{line}\n" for i, line in enumerate(new)))
    query = "changed(old, new, dim=8, threads=t)"
    from_files = session.eval(query, old=tmp_path / "old.txt", new=tmp_path / "new.csv", t=1)
    assert list(from_files) == list(session.eval(query, old=old, new=new, t=3))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("changed(old, new, runs=1)", "from 2 to 100 runs"),
        ("changed(old, new, dim=4, min_count=1, sample=0)", "share 0 words"),
        ("changed(old, new)", "without repeated text, has 6 words"),
    ],
)
def test_invalid_queries_raise(session, query, message):
    with pytest.raises(qlsets.QlsError, match=message):
        session.eval(query, old=["a b c"] * 50, new=["x y z"] * 50)


def test_false_discovery_rates_hold_and_reach_beyond_the_controls():
    rng = np.random.default_rng(0)
    null_sample, statistics = rng.f(8, 30, 50_000), rng.f(8, 30, 10_000)
    assert compute_q_values(statistics, null_sample).min() > 0.05
    statistics[0] = 100
    q = compute_q_values(statistics, null_sample)
    assert q[0] < 1e-3
    assert np.count_nonzero(q <= 0.05) == 1


def test_halves_of_real_text(session, public_data):
    text = gzip.decompress((public_data / "corpus" / "ptb.train.txt.gz").read_bytes()).decode().splitlines()
    swap = {"bank": "week", "week": "bank"}
    new = [" ".join(swap.get(word, word) for word in line.split()) for line in text[1::2]]
    table = session.eval("changed(old, new, 9999, epochs=2)", old=text[::2], new=new)
    assert set(table["word"][:2]) == set(swap)
    assert len(collect_discoveries(table)) <= 4
    assert np.median(np.divide(table["change"], table["noise"])) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("is_separate_line", [True, False])
def test_a_template_counts_once(session, is_separate_line):
    template = "a9 b12 c20 d7 e8 f9 a14 b15 c16" if not is_separate_line else "a9 b12 c20"
    old, new = generate_lines(1), generate_lines(2)
    expected_count = " ".join(new).split().count("c20") + 1
    new = (
        new + [template] * 500
        if is_separate_line
        else [f"{line} {template}" for line in new[:500]] + new[500:]
    )
    table = session.eval(QUERY, old=old, new=new)
    assert not collect_discoveries(table)
    assert next(row["new_count"] for row in table if row["word"] == "c20") == expected_count
