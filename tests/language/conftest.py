import numpy as np
import pytest

import qlsets

TOPICS = {
    "color": "red blue green yellow purple pink brown orange white",
    "fruit": "apple banana peach grape cherry lemon mango orange plum",
    "animal": "dog cat horse cow lion bear rabbit elephant parrot",
    "vehicle": "car bus truck bicycle boat airplane motorcycle van train",
}
OTHER_WORDS = """king queen man woman e mail e-mail mother law mother-in-law new_york well-known don't 1990
1990s 1980 東京 café हिन्दी <unk> Paris in text find save use load option def model to as with among where by
and or not news auto true a boy walks"""


def build_toy_model(seed):
    """Build 64-dimensional vectors: noise plus a direction for each topic of the word. Orange has two."""
    random = np.random.default_rng(seed)
    words = list(dict.fromkeys(" ".join([*TOPICS.values(), OTHER_WORDS]).split()))
    matrix = random.standard_normal((len(words), 64))
    shared_direction = random.standard_normal(64)
    for topic, members in TOPICS.items():
        direction = random.standard_normal(64) + shared_direction * (topic in ("color", "fruit"))
        matrix[[words.index(word) for word in members.split()]] += direction
    matrix[words.index("queen")] = [1, -1, 1] @ matrix[
        [words.index(word) for word in ("king", "man", "woman")]
    ]
    return qlsets.Embedding(words, matrix, origin={"source": f"toy {seed}"})


@pytest.fixture(scope="session")
def model():
    return build_toy_model(1)


@pytest.fixture(scope="session")
def other_model():
    return build_toy_model(2)


@pytest.fixture
def session(model, other_model):
    session = qlsets.Session(model)
    session.add_model("other", other_model)
    session.eval("option angle = 60")
    return session
