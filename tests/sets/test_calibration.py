"""The quality of word degrees under the bundled model, on model-labelled categories.

The mean log-odds pin the constants of calibration.py, list_scorer.py, contrast.py and formula.py in sets/.
After a deliberate change to those or to the model, update the expected means; the accuracy limits must still
hold.
"""

from itertools import chain

import numpy as np
import pytest

import qlsets

# Consecutive categories are related, so each is the source of the other's hard negatives.
CATEGORIES = [
    "dog horse lion rabbit wolf cow tiger sheep fox deer goat pig cat elephant monkey zebra otter badger "
    "camel leopard squirrel donkey giraffe hyena",
    "eagle sparrow owl pigeon crow duck hawk swan parrot goose heron falcon penguin gull finch raven vulture "
    "pelican stork ostrich woodpecker wren quail pheasant",
    "apple banana grape peach cherry lemon pear plum mango melon apricot strawberry pineapple fig lime "
    "papaya raspberry blueberry guava grapefruit tangerine watermelon coconut blackberry",
    "carrot onion cabbage potato spinach lettuce celery broccoli bean pea turnip radish cucumber garlic leek "
    "beet cauliflower asparagus pumpkin kale eggplant tomato artichoke parsnip",
    "doctor lawyer teacher engineer nurse farmer dentist carpenter plumber pilot chef accountant architect "
    "journalist librarian mechanic surgeon electrician baker tailor butcher waiter pharmacist banker",
    "mother uncle sister cousin father aunt brother daughter son nephew niece grandmother grandfather wife "
    "husband grandson granddaughter parent sibling stepmother stepfather spouse grandchild stepson",
    "piano violin trumpet flute guitar drum cello clarinet harp oboe trombone saxophone banjo tuba organ "
    "viola accordion harmonica bassoon mandolin lute ukulele tambourine fiddle",
    "hammer wrench chisel drill screwdriver pliers axe shovel rake hoe mallet spade knife scissors clamp "
    "crowbar trowel lathe sickle hatchet screw pickaxe anvil blade",
]
WORD_LISTS = [category.split() for category in CATEGORIES]
UNRELATED_TEXT = "the of because however year government theory north election quickly river tax yellow war"
UNRELATED_WORDS = UNRELATED_TEXT.split()


@pytest.fixture(scope="module")
def bundled_session():
    return qlsets.Session()


def compute_degrees(session, words, seed_words):
    return session.eval("member(W, L)", W=words, L=seed_words)["member"]


def compute_category_degrees(session, seed_count):
    """Return the degrees of held-out members, of words of the related category, and of unrelated words."""
    members, hard_negatives, easy_negatives = [], [], []
    for index, words in enumerate(WORD_LISTS):
        members += compute_degrees(session, words[seed_count:], words[:seed_count])
        hard_negatives += compute_degrees(session, WORD_LISTS[index ^ 1], words[:seed_count])
        easy_negatives += compute_degrees(session, UNRELATED_WORDS, words[:seed_count])
    return np.array(members), np.array(hard_negatives), np.array(easy_negatives)


def compute_mean_log_odds(degrees):
    """Unlike the mean degree, this is sensitive to changes near 0 and 1."""
    return np.mean(np.log(degrees) - np.log1p(np.negative(degrees)))


@pytest.mark.parametrize(
    ("seed_count", "min_recall", "max_false_positive_rate", "expected_log_odds"),
    [
        (1, 0.7, 0.08, [1.17, -4.52, -7.51]),
        (4, 0.9, 0.1, [3.73, -3.66, -7.46]),
        (16, 0.95, 0.1, [4.26, -4.0, -8.32]),
    ],
)
def test_degrees_separate_members_from_non_members(
    bundled_session, seed_count, min_recall, max_false_positive_rate, expected_log_odds
):
    groups = members, hard_negatives, easy_negatives = compute_category_degrees(bundled_session, seed_count)
    assert np.mean(members > 0.5) >= min_recall
    assert np.mean(hard_negatives > 0.5) <= max_false_positive_rate
    assert easy_negatives.max() < 0.5
    assert list(map(compute_mean_log_odds, groups)) == pytest.approx(expected_log_odds, abs=0.03)


def test_a_long_list_of_mixed_topics_accepts_each_topic(bundled_session):
    seed_words = list(chain.from_iterable(words[:20] for words in WORD_LISTS))
    held_out_words = list(chain.from_iterable(words[20:] for words in WORD_LISTS))
    members = compute_degrees(bundled_session, held_out_words, seed_words)
    negatives = compute_degrees(bundled_session, UNRELATED_WORDS, seed_words)
    assert np.mean(np.array(members) > 0.5) >= 0.9
    assert max(negatives) < 0.5
    assert list(map(compute_mean_log_odds, (members, negatives))) == pytest.approx([1.8, -5.55], abs=0.03)


def test_log_odds_of_frequent_words_from_unrelated_to_clear_members(bundled_session):
    """Frequent words have the largest frequency prior, so they pin its weight along the range of z."""
    expected = {
        "man": -4.8,
        "house": -5.46,
        "food": -4.44,
        "water": -7.26,
        "fish": -2.46,
        "bird": -1.98,
        "farm": -2.57,
        "animal": 3.9,
        "bear": 1.49,
        "mouse": 0.53,
        "hyena": 4.81,
    }
    degrees = compute_degrees(bundled_session, list(expected), WORD_LISTS[0][:8])
    assert list(map(compute_mean_log_odds, degrees)) == pytest.approx(list(expected.values()), abs=0.015)


@pytest.mark.parametrize(
    ("word", "code", "expected_log_odds"),
    [
        ("hawk", "Animal - <sparrow, crow>", -5.95),
        ("pig", "Animal - <cow, sheep>", 0.79),
        ("whale", "Animal - <sea, ocean>", -3.38),
        ("whale", "Animal & <sea, ocean>", 1.49),
        ("coast", "Animal & <sea, ocean>", -3.78),
    ],
)
def test_log_odds_under_contrast(bundled_session, word, code, expected_log_odds):
    degree = bundled_session.eval(code).member(word)
    assert compute_mean_log_odds(degree) == pytest.approx(expected_log_odds, abs=0.015)
