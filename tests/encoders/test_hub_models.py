"""Published models, downloaded by name from the Hugging Face hub into its standard cache."""

import os
from pathlib import Path

import numpy as np
import pytest

import qlsets
from qlsets import QlsError, Session
from qlsets.analysis.similarity.pairs import METHODS, compute_similarities
from qlsets.core.arrays import normalize_rows

huggingface_hub = pytest.importorskip("huggingface_hub", reason="the static extra is not installed")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "The bank raised its rates.",
    "She sat on the river bank.",
    "Zoë's café opens at 7:30!",
    "labradoodle",
]


def load_from_hub(name):
    """Load `name`. A network error skips the test, except in CI."""
    try:
        return qlsets.load(f"hf:{name}")
    except QlsError as error:
        if os.environ.get("CI") or not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(f"{name} could not be downloaded: {error.message}")


def encode_means(model, texts):
    return normalize_rows(np.array([tokens.vectors.mean(axis=0) for tokens in model.encode(texts)]))


@pytest.fixture(scope="module", params=["minishlab/potion-base-8M", "minishlab/potion-base-32M"])
def potion(request):
    return load_from_hub(request.param)


@pytest.fixture(scope="module")
def minilm():
    pytest.importorskip("transformers", reason="the hf extra is not installed")
    return load_from_hub(MINILM)


def test_potion_matches_model2vec(potion):
    model2vec = pytest.importorskip("model2vec")
    name = potion.origin["source"].removeprefix("hf:")
    directory = Path(huggingface_hub.try_to_load_from_cache(name, "model.safetensors")).parent
    reference = model2vec.StaticModel.from_pretrained(directory)
    np.testing.assert_allclose(encode_means(potion, TEXTS), reference.encode(TEXTS), atol=1e-6)
    words = [*list(potion)[::100], "labradoodle puppy"]
    np.testing.assert_allclose(normalize_rows(potion[words]), reference.encode(words), atol=1e-6)


def test_potion_answers_queries(potion):
    session = Session(model=potion)
    assert "dogs" in session.eval("nearest(dog, 3)")["word"]
    assert session.eval('member("labradoodle puppy", Animal) > member("labradoodle puppy", Color)')
    pairs = [
        ("A boy is walking home.", text) for text in ("The child walks home.", "Parliament raised taxes.")
    ]
    related, unrelated = session.similarities(pairs)
    assert related > unrelated + 0.2


def test_minilm_matches_sentence_transformers(minilm):
    library = pytest.importorskip("sentence_transformers")
    expected = library.SentenceTransformer(MINILM, device="cpu", local_files_only=True).encode(TEXTS)
    np.testing.assert_allclose(encode_means(minilm, TEXTS), expected, atol=1e-5)
    session = Session(minilm)
    cosines = session.eval("score(texts, S)", texts=TEXTS, S=TEXTS[:1])["S"]
    np.testing.assert_allclose(cosines, expected @ expected[0], atol=1e-5)
    assert session.eval('search(texts, <"borrowing costs more">, 1)', texts=TEXTS)["text"] == TEXTS[:1]


@pytest.mark.parametrize("method", METHODS)
def test_minilm_finds_the_paraphrase(minilm, method):
    pairs = [
        ("A boy is walking home.", text) for text in ("The child walks home.", "Parliament raised taxes.")
    ]
    related, unrelated = compute_similarities(minilm, pairs, method, angle=60)
    assert related > unrelated + 0.2


def test_minilm_reads_words_in_context(minilm):
    texts = [
        "she fished from the river bank",
        "they sat on the muddy bank",
        "the bank raised its interest rate",
    ]
    river, muddy, money = (
        normalize_rows(text.vectors[text.words.index("bank")]) for text in minilm.encode(texts)
    )
    assert river @ muddy > river @ money


def test_minilm_has_no_unknown_words(minilm):
    session = Session(model=minilm)
    assert session.eval('member("labradoodle puppy", Animal)') > session.eval(
        'member("labradoodle puppy", Color)'
    )


def test_minilm_default_is_no_worse_than_its_mean(minilm, public_data):
    rows = [line.split("\t") for line in (public_data / "sts/sts13/OnWN.tsv").read_text().splitlines()[::3]]
    pairs, ratings = [row[:2] for row in rows], [float(row[2]) for row in rows]
    default, mean = (
        np.corrcoef(compute_similarities(minilm, pairs, method), ratings)[0, 1]
        for method in ("subspace", "mean")
    )
    assert default >= mean > 0.7
