"""sentence-transformers' modules and settings, compared with the library on tiny random models."""

import json
import shutil
from fnmatch import fnmatch

import numpy as np
import pytest

from qlsets import QlsError, Session, load
from qlsets.core.arrays import normalize_rows

library = pytest.importorskip("sentence_transformers")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")
tokenizers = pytest.importorskip("tokenizers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

DIM = 32
TEXTS = ["the red cat runs", "a blue dog walks the cat.", "dog"]
PROMPT = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
MAIN_CONFIG, TRANSFORMER_CONFIG = "config_sentence_transformers.json", "sentence_bert_config.json"


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    """Directories of a BERT with a WordPiece tokenizer and of a GPT-2 with a byte-level one."""
    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("encoders")
    corpus = [f"query: {text} {text}" for text in TEXTS]
    sizes = {"hidden_size": DIM, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 400}
    for name, tokenizer in {
        "bert": transformers.BertTokenizer(),
        "gpt2": transformers.GPT2Tokenizer(),
    }.items():
        tokenizer = tokenizer.train_new_from_iterator(corpus, 400, show_progress=False)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokenizer.save_pretrained(root / name)
        config = transformers.AutoConfig.for_model(name, **sizes)
        transformers.AutoModel.from_config(config).save_pretrained(root / name)
    return root


@pytest.fixture
def save_model(encoders, tmp_path):
    def save_model(encoder, *layers, pooling=None, dtype=torch.float32, **settings):
        torch.manual_seed(0)
        if encoder == "static":
            tokenizer = tokenizers.Tokenizer.from_file(str(encoders / "bert" / "tokenizer.json"))
            module_list = [modules.StaticEmbedding(tokenizer, embedding_dim=DIM)]
        else:
            module_list = [
                modules.Transformer(str(encoders / encoder)),
                modules.Pooling(DIM, **pooling or {}),
            ]
        module_list += [getattr(modules, name)(*arguments, **options) for name, arguments, options in layers]
        model = library.SentenceTransformer(modules=module_list, device="cpu", **settings).to(dtype)
        shutil.rmtree(directory := tmp_path / "model", ignore_errors=True)
        model.save(str(directory), create_model_card=False)
        return directory

    return save_model


def make_dense(input_dim=DIM, output_dim=16, **options):
    return "Dense", (input_dim, output_dim), options


NORMALIZE = ("Normalize", (), {})


def assert_matches_library(directory):
    model = load(directory)
    reference = library.SentenceTransformer(
        str(directory), device="cpu", model_kwargs={"dtype": torch.float32}
    )
    expected = normalize_rows(reference.float().encode(TEXTS))
    encoded_texts = model.encode(TEXTS)
    assert [len(tokens.words) for tokens in encoded_texts] == [
        len(tokens.vectors) for tokens in encoded_texts
    ]
    np.testing.assert_allclose(
        normalize_rows(np.array([tokens.vectors.mean(axis=0) for tokens in encoded_texts])),
        expected,
        atol=1e-5,
    )
    cosine = Session(model=model).eval(f'similarity("{TEXTS[0]}", "{TEXTS[1]}", method=mean)')
    assert cosine == pytest.approx(expected[0] @ expected[1], abs=1e-5)
    assert model.matrix.shape[1] == model.dim == len(model["cat"]) == expected.shape[1]
    return model


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("encoder", ["static", "bert", "gpt2"])
@pytest.mark.parametrize(
    ("layers", "settings"),
    [
        ([], PROMPT),
        ([], {"prompts": {"query": "a b"}, "default_prompt_name": "query"}),
        ([NORMALIZE], {"truncate_dim": 8}),
        ([make_dense()], {}),
        ([make_dense()], {"dtype": torch.bfloat16}),
        ([make_dense(), NORMALIZE, make_dense(16, 12), NORMALIZE], PROMPT | {"truncate_dim": 8}),
    ],
    ids=["prompt", "prompt-merges-with-text", "truncate_dim", "dense", "bfloat16", "combined"],
)
def test_text_vectors_match_the_library(save_model, encoder, layers, settings):
    assert_matches_library(save_model(encoder, *layers, **settings))


@pytest.mark.parametrize("encoder", ["bert", "gpt2"])
@pytest.mark.parametrize("mode", ["mean", "mean_sqrt_len_tokens", "cls", "max", "lasttoken", "weightedmean"])
def test_pooling_can_exclude_the_prompt(save_model, encoder, mode):
    prompt = {
        "prompts": {"query": "query:" if encoder == "gpt2" else "query: "},
        "default_prompt_name": "query",
    }
    assert_matches_library(
        save_model(encoder, pooling={"pooling_mode": mode, "include_prompt": False}, **prompt)
    )


@pytest.mark.parametrize(
    "layer",
    [
        make_dense(activation_function=None, bias=False),
        *(make_dense(activation_function=getattr(torch.nn, name)()) for name in ("ReLU", "Sigmoid", "GELU")),
        make_dense(use_residual=True),
        make_dense(DIM, DIM, use_residual=True),
    ],
)
def test_dense_options_match_the_library(save_model, layer):
    directory = save_model("static", layer)
    model, phrases = assert_matches_library(directory), ["cat", "red dog"]
    expected = library.SentenceTransformer(str(directory), device="cpu").encode(phrases)
    np.testing.assert_allclose(model[phrases], expected, atol=1e-5)
    assert (model["cat"] == model.matrix[model.words.find_row("cat")]).all()


@pytest.mark.parametrize("encoder", ["static", "bert", "gpt2"])
def test_the_prompt_is_not_among_a_texts_tokens(save_model, encoder):
    model = load(save_model(encoder, **PROMPT))
    text, empty = model.encode(["the cat", ""])
    assert [word for word in text.words if not word.startswith("[")] == ["the", "cat"]
    assert empty.vectors.shape == (0, DIM)
    assert model.lookup_words([" "]).unknown_words == [" "]
    assert model.origin["prompt"] == "query: "


def test_each_window_has_the_prompt(save_model):
    directory = save_model("bert", **PROMPT)
    update_json(directory / TRANSFORMER_CONFIG, max_seq_length=6)
    full_text, *halves = load(directory).encode(["red cat blue dog", "red cat", "blue dog"])
    np.testing.assert_allclose(
        full_text.vectors, np.concatenate([half.vectors for half in halves]), atol=1e-5
    )


@pytest.mark.parametrize("encoder", ["static", "bert"])
def test_settings_change_the_digest(save_model, encoder):
    variants = [([], {}), ([], PROMPT), ([], {"truncate_dim": 8})]
    variants += [([make_dense(bias=bias)], {}) for bias in (True, False)]
    digests = {load(save_model(encoder, *layers, **settings)).digest for layers, settings in variants}
    assert len(digests) == len(variants)


def test_dense_weights_are_downloaded(save_model, monkeypatch):
    directory = save_model("static", make_dense())

    def download_snapshot(_, allow_patterns, ignore_patterns):
        for path in directory.rglob("*.*"):
            if not any(
                fnmatch(path.relative_to(directory).as_posix(), pattern) for pattern in allow_patterns
            ):
                path.unlink()
        return directory

    monkeypatch.setattr("huggingface_hub.snapshot_download", download_snapshot)
    assert load("hf:someone/model").dim == 16


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        (MAIN_CONFIG, {"model_type": "SparseEncoder"}, "model_type='SparseEncoder'"),
        (MAIN_CONFIG, {"truncate_dim": -1}, "truncate_dim .* positive integer, not -1"),
        (MAIN_CONFIG, {"default_prompt_name": "absent"}, "default_prompt_name='absent'"),
        (MAIN_CONFIG, PROMPT | {"prompts": {"query": "a [SEP]"}}, "special token"),
        (MAIN_CONFIG, PROMPT | {"prompts": {"query": "a " * 600}}, "fills its window"),
        (TRANSFORMER_CONFIG, {"transformer_task": "fill-mask"}, "transformer_task='fill-mask'"),
        (TRANSFORMER_CONFIG, {"config_args": {"is_decoder": True}}, "config_args"),
        (TRANSFORMER_CONFIG, {"modality_config": {"message": {}}}, "modality_config"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "mean"]}, "pooling by cls and mean"),
        ("1_Pooling/config.json", {"pooling_mode": "mean_sqrt_len_tokens"}, "pooling by mean_sqrt"),
        ("2_Dense/config.json", {"activation_function": "torch.nn.Mish"}, "activation_function=.*Mish"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        ("2_Dense/config.json", {"in_features": 5}, r"linear.weight of shape \(16, 5\)"),
    ],
)
def test_an_unsupported_setting_is_refused_by_name(save_model, file, changes, message):
    directory = save_model("bert", make_dense())
    update_json(directory / file, **changes)
    with pytest.raises(QlsError, match=message):
        load(directory)


@pytest.mark.parametrize("encoder", ["static", "bert"])
def test_an_unsupported_module_is_refused_by_name(save_model, encoder):
    with pytest.raises(QlsError, match="module LayerNorm"):
        load(save_model(encoder, ("LayerNorm", (DIM,), {})))
    with pytest.raises(QlsError, match="in_features=5, but its input has 32"):
        load(save_model(encoder, make_dense(5)))
    directory = save_model(encoder, make_dense())
    (weights,) = directory.glob("*_Dense/model.safetensors")
    weights.rename(weights.with_name("pytorch_model.bin"))
    with pytest.raises(QlsError, match=r"Dense module .* no safetensors weights"):
        load(directory)
    entries = json.loads((directory / "modules.json").read_text())
    entries[-1]["type"] = "custom.Dense"
    (directory / "modules.json").write_text(json.dumps(entries))
    with pytest.raises(QlsError, match=r"module custom\.Dense"):
        load(directory)
