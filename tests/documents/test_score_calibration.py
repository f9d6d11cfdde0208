"""The quality of document degrees under the bundled model, on model-labelled texts.

The expected values pin the constants of documents/relevance.py. After a deliberate change to those or
to the model, update them; the ranking must still hold.
"""

import numpy as np
import pytest

import qlsets

SEED_WORDS = {
    "finance": ["money", "bank", "loan", "debt", "invest"],
    "weather": ["rain", "storm", "wind", "snow", "cloud"],
    "medicine": ["doctor", "hospital", "disease", "patient", "surgery"],
}
# For each topic: a text with a seed word, one with only inflections of seed words, and one with neither.
TEXTS = {
    "finance": [
        "The bank refused to extend the loan after the shop lost its largest customer.",
        "Investors were investing less this spring, and several banks called in old debts.",
        "Lenders raised mortgage rates again, so borrowers now pay more interest on their credit.",
    ],
    "weather": [
        "A storm brought heavy rain to the valley and closed the road for two days.",
        "It was cloudy and windy all morning, and by evening it was snowing on the hills.",
        "Forecasters expect fog and drizzle tonight, followed by thunderstorms and hail.",
    ],
    "medicine": [
        "The doctor sent her to the hospital because the pain had not stopped by Monday.",
        "Surgeons told the patients that such diseases seldom return after a year.",
        "A nurse at the clinic treated the infection and gave him medication for the fever.",
    ],
}


@pytest.fixture(scope="module")
def bundled_session():
    return qlsets.Session()


def compute_degrees(session, texts, topic):
    return np.array(session.eval("score(x, L)", x=texts, L=SEED_WORDS[topic])["L"])


def test_relevant_texts_outscore_all_others(bundled_session):
    positives, negatives = [], []
    for topic, texts in TEXTS.items():
        other_texts = [text for other_topic in TEXTS if other_topic != topic for text in TEXTS[other_topic]]
        positives.append(compute_degrees(bundled_session, texts, topic))
        negatives.append(compute_degrees(bundled_session, other_texts, topic))
    assert np.min(positives) > 0.5 > 0.1 > np.max(negatives)
    assert [*np.mean(positives, axis=0), np.mean(negatives)] == pytest.approx(
        [0.975, 0.98, 0.902, 0.004], abs=0.005
    )


def test_one_seed_word_counts_less_as_the_text_grows(bundled_session):
    texts = ["storm " + "The children painted the kitchen table. " * count for count in (0, 1, 5, 25)]
    assert compute_degrees(bundled_session, texts, "weather") == pytest.approx(
        [0.98, 0.957, 0.825, 0.321], abs=0.005
    )


@pytest.mark.parametrize(
    ("query", "expected_words"),
    [
        ("L", "cloudy drizzle fog forecasters hail rain snowing storm thunderstorms windy"),
        ("mean(L)", "cloudy drizzle fog hail rain snowing storm thunderstorms"),
    ],
)
def test_why_lists_only_relevant_words(bundled_session, query, expected_words):
    text = " ".join(text for texts in TEXTS.values() for text in texts)
    table = bundled_session.eval(f"score(x, {query}, why=99)", x=[text], L=SEED_WORDS["weather"])
    assert sorted(table["why"][0].split(", ")) == expected_words.split()


def test_only_related_words_with_the_stem_of_a_seed_word_count_as_inflections(bundled_session):
    expected = {
        "investor": 0.898,
        "inventory": 0.021,
        "banking": 0.951,
        "bankrupt": 0.678,
        "debtor": 0.83,
        "debit": 0.137,
        "monetary": 0.935,
        "moneys": 0.96,
        "loaned": 0.892,
    }
    degrees = compute_degrees(bundled_session, list(expected), "finance")
    assert degrees == pytest.approx(list(expected.values()), abs=0.005)


@pytest.mark.parametrize(
    ("seed_word", "word", "expected_degree"),
    [("surgery", "surgical", 0.934), ("biological", "biology", 0.265), ("musicians", "music", 0.113)],
)
def test_the_stem_omits_at_most_three_letters(bundled_session, seed_word, word, expected_degree):
    [degree] = bundled_session.eval("score(x, L)", x=[word], L=[seed_word])["L"]
    assert degree == pytest.approx(expected_degree, abs=0.005)


def test_a_long_list_does_not_raise_the_degrees_of_unrelated_texts(bundled_session):
    texts = [text for texts in TEXTS.values() for text in texts]
    words = [word for word in bundled_session.model.words[300:30_000] if word.isalpha()]
    for length in (5, 100, 2000):
        seed_words = words[:: len(words) // length]
        degrees = bundled_session.eval("score(x, L)", x=texts, L=seed_words)["L"]
        assert np.median(degrees) < 0.2


def test_formal_style_does_not_accumulate_into_a_degree(bundled_session):
    text = (
        "The committee shall establish procedures for the administration of the programme. "
        "Each authority must submit an annual statement of its operations and requirements. "
    )
    seed_words = ["internet", "website", "software", "online"]
    assert max(bundled_session.eval("score(x, L)", x=[text, text * 200], L=seed_words)["L"]) < 0.05


def test_a_phrase_earns_the_evidence_of_its_words(bundled_session):
    table = bundled_session.eval("score(x, <oil>, why=1)", x=["crude oil", "oil"])
    assert table["tokens"] == [1, 1]
    assert table["<oil>"][0] == pytest.approx(table["<oil>"][1], abs=0.02)


def test_a_difference_ranks_the_subtracted_topic_below_neutral_texts(bundled_session):
    texts = ["What a cheerful morning", "The shop opens at ten", "She was heartbroken and gloomy"]
    table = bundled_session.eval("score(x, A - B)", x=texts, A=["happy", "joy"], B=["sad", "grief"])
    assert table["A - B"] == sorted(table["A - B"], reverse=True)


@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
def test_an_unknown_entry_does_not_match_without_its_symbol(bundled_session):
    assert bundled_session.eval("score(x, L)", x=["a bus and a van"], L=["superb", "a+"])["L"][0] < 0.05
