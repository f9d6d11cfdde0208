"""Static token models, compared with the model2vec package."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from qlsets import QlsError, Session, load

tokenizers = pytest.importorskip("tokenizers", reason="the static extra is not installed")
safetensors = pytest.importorskip("safetensors.numpy", reason="the static extra is not installed")

TOKENS = ["[PAD]", "[UNK]", ".", "the", "cat", "dog", "red", "blue", "walk", "##s", "##ed"]
TABLE = np.random.default_rng(0).normal(size=(len(TOKENS), 32)).astype(np.float32)
TEXTS = ["The cats walked.", "red dog", "blue blue cat"]


def make_tokenizer():
    token_ids = {token: token_id for token_id, token in enumerate(TOKENS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(token_ids, unk_token="[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    return tokenizer


@pytest.fixture
def directory(tmp_path):
    """A model directory as sentence-transformers saves it."""
    (module_directory := tmp_path / "0_StaticEmbedding").mkdir()
    make_tokenizer().save(str(module_directory / "tokenizer.json"))
    safetensors.save_file({"embedding.weight": TABLE}, module_directory / "model.safetensors")
    module = {"path": module_directory.name, "type": "sentence_transformers.models.StaticEmbedding"}
    (tmp_path / "modules.json").write_text(json.dumps([module]))
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        {"vectors": TABLE},
        {"vectors": TABLE.astype(np.float16), "weights": np.linspace(0.1, 1, len(TOKENS))},
        {"vectors": (TABLE[:4] * 30).astype(np.int8), "token_mapping": np.arange(len(TOKENS)) % 4},
    ],
    ids=["plain", "weighted", "quantised"],
)
def test_vectors_are_those_of_model2vec(tmp_path, options):
    model2vec = pytest.importorskip("model2vec")
    model2vec.StaticModel(tokenizer=make_tokenizer(), **options).save_pretrained(tmp_path)
    model, reference = load(f"hf:{tmp_path}"), model2vec.StaticModel.from_pretrained(tmp_path)
    texts = [*TEXTS, "cat", "the zebra"]
    np.testing.assert_allclose(model[texts], reference.encode(texts), atol=2e-3)
    np.testing.assert_allclose(
        [tokens.vectors.mean(axis=0) for tokens in model.encode(texts)], reference.encode(texts), atol=2e-3
    )


def test_sets_and_similarity(directory):
    model = load(directory)
    assert list(model) == ["the", "cat", "dog", "red", "blue", "walk"]
    assert model["cats"] == pytest.approx((TABLE[4] + TABLE[9]) / 2)
    session = Session(model=model)
    assert session.eval("member(cats, span(<cats, dog>))") == 1
    assert session.eval("nearest(cats, 1)")["word"] == ["cat"]
    left, right = model[TEXTS[:2]]
    cosine = left @ right / np.linalg.norm(left) / np.linalg.norm(right)
    assert session.eval(f'similarity("{TEXTS[0]}", "{TEXTS[1]}", method=mean)') == pytest.approx(
        cosine, abs=1e-6
    )
    assert pickle.loads(pickle.dumps(model)) is model


def test_a_word_with_no_known_token_is_unknown(directory):
    session = Session(model=f"hf:{directory}")
    with pytest.raises(QlsError, match="unknown word: zebra"):
        session.eval("cos(zebra, cat)")
    assert session.model.encode(["red Zebra"])[0].unknown_words == ["Zebra"]


def test_torch_is_not_imported(directory):
    script = "import qlsets, sys; qlsets.load(sys.argv[1])['cats']; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-P", "-c", script, f"hf:{directory}"], check=True)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [({"other": TABLE}, "no table of embeddings"), ({"embeddings": TABLE[:3]}, "only 3")],
)
def test_an_invalid_table_is_refused(directory, tensors, message):
    safetensors.save_file(tensors, directory / "0_StaticEmbedding" / "model.safetensors")
    with pytest.raises(QlsError, match=message):
        load(directory)


def test_a_bfloat16_table_loads_without_torch(directory):
    data = (TABLE.view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": TABLE.shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"embedding.weight": entry}).encode()
    (directory / "0_StaticEmbedding" / "model.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + data
    )
    np.testing.assert_allclose(load(directory)["cat"], TABLE[4], rtol=2**-7)


@pytest.mark.parametrize("package", ["safetensors", "tokenizers"])
def test_a_missing_package_names_the_extra(directory, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(QlsError, match=rf"needs {package}(.|\n)*\[static\]"):
        load(directory)
