import csv
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import qlsets

ROOT = Path(__file__).parents[2]
DATA_DIRECTORY = ROOT / "qlsets" / "data"


@pytest.fixture(scope="module")
def session():
    return qlsets.Session()


def get_neighbours(session, word, count):
    return list(session.eval("nearest(W, n)", W=[word], n=count)["word"])


def test_size_and_word_count(session):
    assert (DATA_DIRECTORY / "default.qlm").stat().st_size <= 30_000_000
    assert sum(word.isalpha() for word in session.model.words) >= 80_000


def test_notice_names_every_encoder(session):
    notice = (DATA_DIRECTORY / "default.NOTICE.txt").read_text("utf-8")
    sources = [*session.model.origin["encoders"], "wordfreq", "WordNet 3.0 Copyright", "Unicode, Inc."]
    assert [source for source in sources if source not in notice] == []


def test_headline_queries(session):
    assert session.eval("words(Color & Fruit, 1).word") == ["orange"]
    assert session.eval("member(orange, Color & Fruit) > 0.9 and member(red, Color & Fruit) < 0.5")
    assert session.eval("jaccard(<a,boy,walk>, <the,child,run>) > jaccard(<a,boy,walk>, <tax,policy,reform>)")


@pytest.mark.parametrize(("name", "minimum"), [("wordsim353.tsv", 0.78), ("simlex999.txt", 0.60)])
def test_word_similarity(session, public_data, name, minimum):
    assert session.eval("evaluate(path).spearman", path=public_data / "wordsim" / name)[0] >= minimum


def test_vocabulary_has_every_prelude_word(session):
    prelude = (DATA_DIRECTORY / "prelude.qls").read_text("utf-8")
    words = ", ".join(re.findall(r"<(.*)>", prelude)).split(", ")
    assert len(words) > 70
    assert [word for word in words if word not in session.model] == []


def test_vocabulary_has_every_defined_term(session):
    with (ROOT / "scripts" / "bundled_model" / "terms.tsv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.reader(file, delimiter="\t") if not row[0].startswith("#")]
    forms = [form for row in rows for form in row[0].split()]
    assert len(forms) > 400
    assert [form for form in forms if form not in session.model.words] == []


def test_counts_follow_present_day_english(session):
    model = session.model
    assert model.words[0] == "the"
    assert np.all(np.diff(model.counts) <= 0)
    assert {"facebook", "smartphone", "fridge", "covid", "ice_cream"} <= set(model.words[:20_000])
    assert "harefoot" in model.words[80_000:]


def test_common_neighbours_rank_above_rare_names(session):
    neighbours = get_neighbours(session, "king", 6)
    assert {"queen", "monarch"} <= set(neighbours)
    assert "harefoot" not in neighbours


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("twitter", "retweet"),
        ("tiktok", "instagram"),
        ("covid", "coronavirus"),
        ("fridge", "refrigerator"),
        ("san francisco", "los_angeles"),
        ("machine learning", "artificial_intelligence"),
    ],
)
def test_neighbours_of_recent_words_and_phrases(session, word, expected):
    assert expected in get_neighbours(session, word, 10)


@pytest.mark.parametrize(
    ("seeds", "synonym", "antonym"),
    [(["hot", "warm", "boiling"], "scorching", "cold"), (["good", "great", "nice"], "fine", "bad")],
)
def test_antonym_has_a_lower_degree_than_synonym(session, seeds, synonym, antonym):
    table = session.eval("member(W, S)", W=[synonym, antonym], S=seeds)
    degrees = dict(zip(table["word"], table["member"], strict=True))
    assert degrees[synonym] > degrees[antonym]


@pytest.mark.parametrize(("emoji", "expected"), [("🍕", "pizza"), ("🐶", "dog"), ("😢", "sad")])
def test_emoji_is_closest_to_its_meaning(session, emoji, expected):
    candidates = ["pizza", "cake", "dog", "cat", "sad", "happy"]
    assert session.eval("nearest(W, 1, among=C).word", W=[emoji], C=candidates)[0] == expected


def test_emoji_and_phrases_count_in_documents(session):
    texts = ["the bus left", "the bus left 😡", "the bus left 👍🏽", "we had ice cream"]
    table = session.eval(
        "Anger = <angry, furious, rage>; Dessert = <cake, pie, pudding>; score(texts, Anger, Dessert)",
        texts=texts,
    )
    assert list(table["known"]) == [3, 4, 4, 3]
    assert np.argmax(table["Anger"]) == 1
    assert np.argmax(table["Dessert"]) == 3


def test_related_categories_intersect_and_unrelated_ones_mostly_do_not(session, public_data):
    smallest_angles = runpy.run_path(ROOT / "benchmarks" / "battig.py")["compute_smallest_angles"]
    related, unrelated = smallest_angles(session.model, public_data / "categories" / "battig.csv")
    assert (related <= session.model.angle).mean() >= 0.75
    assert (unrelated <= session.model.angle).mean() <= 0.5
