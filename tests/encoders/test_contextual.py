"""Contextual models, on a tiny encoder with random weights."""

import gc
import json
import os
import pickle
import shutil
import sys
from fnmatch import fnmatch

import pytest

import qlsets
from qlsets import QlsError, QlsWarning, Session, Subspace
from qlsets.analysis.similarity.pairs import METHODS, compute_similarities
from qlsets.core.arrays import normalize_rows
from qlsets.encoders.transformer.network import TransformerNetwork

torch = pytest.importorskip("torch", reason="the hf extra is not installed")
transformers = pytest.importorskip("transformers", reason="the hf extra is not installed")

WORDS = ["a", "the", "cat", "dog", "sep", "red", "blue", "walk", "run"]
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[unused0]", ".", "[", "]", "猫", *WORDS, "##s"]


def save_encoder(directory, seed=0):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(TOKENS), max_position_embeddings=12, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(directory)
    transformers.BertTokenizer({token: token_id for token_id, token in enumerate(TOKENS)}).save_pretrained(
        directory
    )
    return directory


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def directory(template_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("QLSETS_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(template_directory, tmp_path / "encoder")


@pytest.fixture
def model(directory):
    return qlsets.load(f"hf:{directory}")


@pytest.fixture
def tasks(monkeypatch):
    """The tasks for which the network has been run."""
    task_names, encode_windows = [], TransformerNetwork._encode_windows

    def record_task(self, texts, task):
        task_names.extend([task] * bool(texts and task != "measuring the model"))
        return encode_windows(self, texts, task)

    monkeypatch.setattr(TransformerNetwork, "_encode_windows", record_task)
    return task_names


def compute_last_layer(directory, text):
    inputs = transformers.AutoTokenizer.from_pretrained(directory)(text, return_tensors="pt")
    with torch.no_grad():
        return transformers.AutoModel.from_pretrained(directory)(**inputs).last_hidden_state[0].numpy()


def test_a_text_is_its_last_layer_without_padding(model, directory):
    short, empty, _ = model.encode(["The cats.", " ", "the red dog walks the blue cat"])
    assert short.words == ["[CLS]", "the", "cat", "##s", ".", "[SEP]"]
    assert short.vectors == pytest.approx(compute_last_layer(directory, "The cats."), abs=1e-5)
    assert empty.vectors.shape == (0, 64)
    assert short.rows.tolist() == [-1, 1, 2, -1, -1, -1]


def test_a_word_is_the_mean_of_its_tokens(model, directory):
    tokens = model.lookup_words(["cats", "red dog", " "])
    assert (tokens.words, tokens.unknown_words) == (["cats", "red dog"], [" "])
    assert tokens.vectors[0] == pytest.approx(
        compute_last_layer(directory, "cats")[1:-1].mean(axis=0), abs=1e-5
    )


def test_a_word_keeps_its_vector_whatever_its_batch(model):
    expected = model["cat"]
    assert model.matrix.shape == (10, 64)
    assert (model.lookup_words(["red dog walks", "CAT"]).vectors[1] == expected).all()
    assert (model["dog"] == model["dog"]).all()


def test_a_long_text_is_read_to_its_end(model):
    words = WORDS * 5
    (tokens,) = model.encode([" ".join(words)])
    assert [word for word in tokens.words if word in WORDS] == words
    assert len(tokens.vectors) == len(tokens.words)
    assert compute_similarities(model, [(" ".join(words), " ".join([*words[:-1], "cat"]))], "mean") < 1


def test_a_special_token_in_a_text_is_text(model):
    assert model.encode(["[SEP]"])[0].words == ["[CLS]", "[", "sep", "]", "[SEP]"]


def test_words_with_unknown_tokens_are_named(model):
    with pytest.warns(QlsWarning, match="maps 1 word.*: 🙂"):
        model.encode(["the 🙂 cat"])


@pytest.mark.parametrize("angle", [0, 60])
def test_jaccard_equals_the_algebra(model, angle):
    pairs = [("the cat", "a dog runs"), ("the cat", "The cat"), ("red", "blue dogs walk")]
    spans = [[Subspace.span(side.vectors, angle=angle) for side in model.encode(pair)] for pair in pairs]
    assert compute_similarities(model, pairs, "jaccard", angle=angle).tolist() == [
        a.jaccard(b) for a, b in spans
    ]


@pytest.mark.parametrize("method", METHODS)
def test_the_language_agrees_with_the_batch(model, method):
    session = Session(model=model)
    expected = session.similarities([("the cat runs", ["dog", "red cats"])], method=method)[0]
    actual = session.eval(f'similarity("the cat runs", <dog, red cats>, method={method})')
    assert actual == pytest.approx(expected, abs=1e-5)


def test_words_and_texts_need_no_vocabulary(directory, tasks):
    session = Session()
    session.eval(f'load "hf:{directory}"')
    assert session.eval("member(cat, <cat, dogs> | <red>)") == 1
    assert Session(model=session.model).eval("cos(cat, cat)") == 1
    assert session.eval('dim(text("the cats"))') == 5
    assert session.eval('similarity("the cat", "The cat")') == 1
    assert set(tasks) == {"encoding words", "encoding texts"}


def test_the_vocabulary_is_encoded_once_for_each_set_of_weights(directory, tasks):
    def find_neighbours():
        return Session(model=f"hf:{directory}").eval("nearest(cat, 20)")

    first = find_neighbours()
    assert sorted(first["word"]) == sorted({*WORDS, "猫"} - {"cat"})
    assert find_neighbours()["cos"] == pytest.approx(first["cos"], abs=1e-5)
    assert tasks.count("encoding the vocabulary") == 1
    save_encoder(directory, seed=1)
    assert find_neighbours()["cos"] != pytest.approx(first["cos"], abs=1e-5)
    assert tasks.count("encoding the vocabulary") == 2


def test_encoding_reports_progress_and_prints_nothing(directory, capfd):
    capfd.readouterr()
    reports = []
    session = Session(model=f"hf:{directory}", progress=reports.append)
    session.similarities([(f"{a} {b} {c}", "cat") for a in WORDS for b in WORDS for c in WORDS[:4]])
    encoding = [report for report in reports if report.task == "encoding texts"]
    assert encoding[0].done < encoding[-1].done == encoding[-1].total
    assert capfd.readouterr() == ("", "")


def test_a_corrupt_or_unwritable_cache_gives_the_same_vectors(model, directory, tmp_path):
    expected = model.matrix.copy()
    (cached,) = (tmp_path / "cache").rglob("*.qlm")
    cached.unlink()
    cached.write_bytes(b"damaged")
    assert qlsets.load(f"hf:{directory}").matrix == pytest.approx(expected)
    cached.unlink()
    cached.parent.rmdir()
    cached.parent.touch()
    with pytest.warns(QlsWarning, match="could not be cached"):
        assert qlsets.load(f"hf:{directory}").matrix == pytest.approx(expected)


def update_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_models_custom_code_never_runs(directory):
    (directory / "custom.py").write_text(f"open({str(directory / 'ran')!r}, 'w')")
    update_config(directory, auto_map={"AutoConfig": "custom.Config", "AutoModel": "custom.Model"})
    assert qlsets.load(f"hf:{directory}").dim == 64
    update_config(directory, model_type="custom")
    with pytest.raises(QlsError, match="requires custom code"):
        qlsets.load(f"hf:{directory}")
    assert not (directory / "ran").exists()


@pytest.mark.parametrize(
    ("corrupt_directory", "message"),
    [
        (shutil.rmtree, "no such directory"),
        (
            lambda directory: (directory / "model.safetensors").rename(directory / "pytorch_model.bin"),
            "safetensors",
        ),
        (lambda directory: os.truncate(directory / "model.safetensors", 100), "cannot load"),
        (lambda directory: update_config(directory, num_hidden_layers=2), "lacks some of its weights"),
        (lambda directory: [path.unlink() for path in directory.glob("tokenizer*")], "tokenizer"),
    ],
)
def test_a_corrupt_directory_is_refused(directory, corrupt_directory, message):
    corrupt_directory(directory)
    with pytest.raises(QlsError, match=message):
        qlsets.load(f"hf:{directory}")


@pytest.mark.parametrize("file_name", ["config.json", "model.safetensors.index.json", "adapter_config.json"])
def test_no_configuration_file_loads_a_pickle(directory, monkeypatch, file_name):
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was opened"))
    torch.save({}, directory / "adapter_model.bin")
    if file_name == "config.json":
        update_config(directory, transformers_weights="adapter_model.bin")
    else:
        (directory / file_name).write_text(
            json.dumps({"metadata": {}, "weight_map": {"a": "adapter_model.bin"}})
        )
    if "index" in file_name:
        (directory / "model.safetensors").unlink()
    with pytest.raises(QlsError, match="no safetensors weights"):
        qlsets.load(f"hf:{directory}")


def test_the_hub_is_never_asked_to_convert_a_model(directory, monkeypatch):
    download_options = []
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download",
        lambda _, **options: download_options.append(options) or directory,
    )
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *_, **__: pytest.fail("asked"))
    assert qlsets.load("hf:someone/model").dim == 64
    assert not any(fnmatch("pytorch_model.bin", pattern) for pattern in download_options[0]["allow_patterns"])
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    with pytest.raises(QlsError, match=r"no safetensors weights(.|\n)*save_pretrained"):
        qlsets.load("hf:someone/model")


def load_with_pooling(directory, pooling, **settings):
    module_paths = {"Transformer": "", "Pooling": "1_Pooling"}
    modules = [
        {"type": f"sentence_transformers.models.{module_name}", "path": path}
        for module_name, path in module_paths.items()
    ]
    (directory / "modules.json").write_text(json.dumps(modules))
    (directory / "1_Pooling").mkdir()
    (directory / "1_Pooling" / "config.json").write_text(json.dumps(pooling))
    (directory / "sentence_bert_config.json").write_text(json.dumps(settings))
    return qlsets.load(f"hf:{directory}")


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda rows: rows[0]),
        ({"pooling_mode_max_tokens": True}, lambda rows: rows.max(axis=0)),
        ({"pooling_mode": "lasttoken"}, lambda rows: rows[-1]),
    ],
)
def test_the_declared_pooling_gives_a_texts_vector(directory, pooling, pool):
    model, texts = load_with_pooling(directory, pooling), ["the cat runs", "dog"]
    left, right = (pool(compute_last_layer(directory, text)) for text in texts)
    assert compute_similarities(model, [texts], "mean")[0] == pytest.approx(
        normalize_rows(left) @ normalize_rows(right), abs=1e-5
    )
    assert model["dog"] == pytest.approx(right, abs=1e-5)


def test_the_declared_length_is_the_window(directory):
    model = load_with_pooling(directory, {"pooling_mode_mean_tokens": True}, max_seq_length=4)
    assert model.encode(["the cat red dog"])[0].words.count("[CLS]") == 2


def test_attention_is_sdpa_whatever_the_configuration_names(directory):
    update_config(directory, attn_implementation="someone/kernel")
    assert qlsets.load(f"hf:{directory}")._network._module.config._attn_implementation == "sdpa"


def test_an_outlier_dimension_is_standardized(directory):
    assert not qlsets.load(f"hf:{directory}").origin["standardised"]
    network = transformers.AutoModel.from_pretrained(directory)
    network.encoder.layer[-1].output.LayerNorm.bias.data[0] = 500
    network.save_pretrained(directory)
    model = qlsets.load(f"hf:{directory}")
    assert compute_similarities(model, [("red cat", "walk a dog")], "mean")[0] < 0.9
    assert normalize_rows(model["red"]) @ normalize_rows(model["walk"]) < 0.5


def test_a_multimodal_architecture_is_refused(directory):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPConfig(text_config=sizes | {"vocab_size": 30}, vision_config=sizes)
    transformers.CLIPModel(config).save_pretrained(directory)
    with pytest.raises(QlsError, match="clip model"):
        qlsets.load(f"hf:{directory}")


def test_a_sample_of_the_vocabulary_is_encoded_once(directory, tasks, monkeypatch):
    monkeypatch.setattr("qlsets.encoders.transformer.word_storage._SAMPLE_SIZES", range(3, 6))
    first, second = (qlsets.load(f"hf:{directory}").vectors([4, 0, 2]) for _ in range(2))
    assert (first == second).all()
    assert tasks == ["encoding a sample of the vocabulary"]


def test_a_pickle_refers_to_the_directory(directory):
    data = pickle.dumps(qlsets.load(f"hf:{directory}"))
    gc.collect()
    assert len(data) < 600
    assert pickle.loads(data).dim == 64
    save_encoder(directory, seed=1)
    gc.collect()
    with pytest.raises(QlsError, match="has changed"):
        pickle.loads(data)


@pytest.mark.parametrize("package", ["torch", "transformers"])
def test_a_missing_package_names_the_extra(directory, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(QlsError, match=rf"needs {package}(.|\n)*\[hf\]"):
        qlsets.load(f"hf:{directory}")


DOCUMENTS = [f"{a} {b} {c}" for a in WORDS for b in WORDS for c in WORDS[:3]]


def score_sentences(model, texts, progress=None):
    return Session(model, progress=progress).eval('S = <"the cat walk">; score(texts, S)', texts=texts)["S"]


def test_documents_are_encoded_once(model, directory, tasks):
    expected = score_sentences(model, ["red dog", "", "the cat walk", "red dog"])
    assert expected[1:] == [None, 1, expected[0]] and expected[0] < 1
    tasks.clear()
    assert score_sentences(qlsets.load(f"hf:{directory}"), ["red dog"]) == expected[:1] and not tasks
    assert all(b"red dog" not in path.read_bytes() for path in (directory.parent / "cache").rglob("*.sqlite"))
    assert score_sentences(qlsets.load(f"hf:{save_encoder(directory, seed=1)}"), ["red dog"]) != expected[:1]


def test_an_interrupted_encoding_resumes(model):
    counts = []

    def raise_interrupt(progress):
        if progress.task == "encoding texts" and progress.total == len(DOCUMENTS) and progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score_sentences(model, DOCUMENTS, raise_interrupt)
    score_sentences(
        model, DOCUMENTS, lambda report: counts.extend([report.done] * (report.task == "encoding texts"))
    )
    assert 0 < counts[0] < counts[-1] == len(DOCUMENTS)


def test_an_unusable_cache_gives_a_warning(model, directory):
    (directory.parent / "cache").write_text("not a directory")
    with pytest.warns(QlsWarning, match="cached only until exit"):
        assert score_sentences(model, ["the cat walk"]) == [1]


def test_an_encoder_feeds_a_learned_set(model, tmp_path):
    session, path = Session(), tmp_path / "pets.qlset"
    session.add_model("tiny", model)
    bindings = {"docs": DOCUMENTS, "labels": ["red" in text for text in DOCUMENTS]}
    learned_set = session.eval("learn(<cat>, docs, labels=labels, encoder=tiny)", **bindings)
    # Only the encoder sees the order of the words.
    texts = ["run red walk blue", "blue walk red run"]
    degrees = session.eval("score(texts, L)", texts=texts, L=learned_set)["L"]
    assert degrees[0] != degrees[1] and min(degrees) > 0.5
    session.eval(f'save L to "{path}"', L=learned_set)
    assert str(tmp_path) not in path.read_text()
    for copy in (
        pickle.loads(pickle.dumps(learned_set)),
        session.eval("load_set(path, encoder=tiny)", path=path),
    ):
        assert session.eval("score(texts, L)", texts=texts, L=copy)["L"] == degrees
    with pytest.raises(QlsError, match="learned with the encoder"):
        session.eval("load_set(path)", path=path)
    with pytest.raises(QlsError, match="this model is contextual"):
        session.eval("learn(<cat>, docs) @ tiny", docs=DOCUMENTS)
