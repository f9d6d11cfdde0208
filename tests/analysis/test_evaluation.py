import numpy as np
import pytest
from scipy import stats

import qlsets
from qlsets import Embedding, QlsError, QlsWarning
from qlsets.analysis.evaluation.datasets import ScoredPairs, read_dataset

WORDS = ["cat", "dog", "car", "new_york", "man", "woman", "king", "King", "queen", "Queen"]
PAIRS = ScoredPairs(
    [("cat", "dog"), ("cat", "car"), ("dog", "man"), ("king", "queen")], [8.5, 1.0, 3.25, 8.5]
)


@pytest.fixture(scope="module")
def model():
    vectors = dict(zip(WORDS, np.eye(10) + 0.1 * np.random.default_rng(0).random((10, 10)), strict=True))
    vectors["King"] = vectors["Queen"] = vectors["king"] - vectors["man"] + vectors["woman"]
    return qlsets.Embedding(WORDS, list(vectors.values()))


@pytest.fixture
def write_dataset(tmp_path):
    def write_text(text, name="set.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write_text


def evaluate_model(model, path):
    return qlsets.Session(model).eval("evaluate(path)", path=path)


def format_pairs(layout):
    scored = enumerate(zip(*PAIRS, strict=True))
    return "".join(
        layout.format(a=a, b=b, s=s, i=i, comma=str(s).replace(".", ",")) for i, ((a, b), s) in scored
    )


@pytest.mark.parametrize(
    "text",
    [
        format_pairs("{a}\t{b}\t{s}\n"),
        format_pairs("{a}  {b} {s}\n"),
        format_pairs("{s}\t{a}\t{b}\n"),
        "# A remark\n# Word 1\tWord 2\tHuman (mean)\n" + format_pairs("{a}\t{b}\t{s}\n# another\n"),
        "\ufeffWord 1,Word 2,Human (mean)\r\n" + format_pairs('"{a}", {b} ,{s}\r\n\r\n'),
        "My ratings;;\n;;\nlinks;rechts;Wert\n" + format_pairs("{a};{b};{comma}\n"),
        "My ratings of these pairs\n\n" + format_pairs("{a}\t{b}\t{s}\n"),
        ",word1,word2,similarity\n" + format_pairs("{i},{a},{b},{s}\n"),
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\n" + format_pairs("{a}\t{b}\tN\t{s}\t4.{i}\n"),
        format_pairs("{a},{b},{s},,\n"),
    ],
    ids=range(10),
)
def test_pair_file_layouts(write_dataset, text):
    assert read_dataset(write_dataset(text)) == PAIRS


def test_several_columns_of_numbers_need_a_name(write_dataset):
    path = write_dataset("a,b,ann,bo\n" + format_pairs("{a},{b},7,{s}\n"))
    with pytest.raises(QlsError, match="column="):
        read_dataset(path)
    assert read_dataset(path, column="Bo") == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("cat\ndog\n", "neither pairs nor analogies"),
        ("cat,dog\ncat,car\n", "no scores"),
        (format_pairs("{a},{b},{s}\n") + "cat,man,high\n", "line 5: the score high is not a number"),
        (format_pairs("{a},{b},{s}\n") + "cat,,1\n", "line 5: expected two texts"),
        ("w x y z\nw x y z\nw x y\n", "line 3: the row has 3 cells"),
    ],
)
def test_bad_files(model, write_dataset, text, message):
    with pytest.raises(QlsError, match=message):
        evaluate_model(model, write_dataset(text))


def test_word_pairs(model, write_dataset):
    (row,) = evaluate_model(
        model, write_dataset("cat,king,\n" + format_pairs("{a},{b},{s}\n") + "CAT,new york,2\ncat,absent,3\n")
    )
    vectors = {word: model[word] / np.linalg.norm(model[word]) for word in WORDS}
    cosines = [vectors[a] @ vectors[b] for a, b in [*PAIRS.texts, ("cat", "new_york")]]
    pearson, spearman = (test(cosines, [*PAIRS.scores, 2])[0] for test in (stats.pearsonr, stats.spearmanr))
    assert row == pytest.approx(
        {"file": "set.txt", "n": 5, "skipped": 2, "pearson": pearson, "spearman": spearman}, abs=1e-5
    )


def test_sentence_pairs(model, write_dataset):
    pairs = [("cat dog", "dog car"), ("man king", "woman queen"), ("Cat, man!", "cat man king")]
    path = write_dataset(
        "".join(f"{a}\t{b}\t{score}\n" for (a, b), score in zip(pairs, (2, 1, 5), strict=True))
    )
    (row,) = qlsets.Session(model).eval(f'evaluate("{path}", method=dynamax)')
    assert row["pearson"] == pytest.approx(
        stats.pearsonr(qlsets.Session(model).similarities(pairs, method="dynamax"), [2, 1, 5])[0]
    )


def test_analogies_ignore_case_and_the_question_s_own_words(model, write_dataset):
    path = write_dataset(
        ": royal\nman woman king queen\nMAN WOMAN KING cat\n: other\nman woman king absent\n"
    )
    assert list(evaluate_model(model, path)) == [{"file": "set.txt", "n": 2, "skipped": 1, "accuracy": 0.5}]


def test_a_directory_of_mixed_datasets(model, write_dataset, tmp_path):
    write_dataset("man woman king queen\n", "a.txt")
    write_dataset("x y 1\ny z 2\n", "b.txt")
    with pytest.warns(QlsWarning, match="no item in .*b.txt"):
        table = evaluate_model(model, tmp_path)
    assert list(table.rows()) == [("a.txt", 1, 0, None, None, 1.0), ("b.txt", 0, 2, None, None, None)]


def test_agreement_with_gensim(public_data):
    pytest.importorskip("gensim")
    model = qlsets.Session().model.take_first(3000)
    questions, pairs = (public_data / "wordsim" / name for name in ("questions-words.txt", "simlex999.txt"))
    keyed_vectors = model.to_gensim()
    assert evaluate_model(model, questions)["accuracy"] == pytest.approx(
        [keyed_vectors.evaluate_word_analogies(questions)[0]], abs=2e-3
    )
    assert evaluate_model(model, pairs)["spearman"] == pytest.approx(
        [keyed_vectors.evaluate_word_pairs(pairs)[1][0]], abs=1e-4
    )


def test_a_cased_model_uses_its_most_frequent_spelling_as_in_gensim(tmp_path):
    pytest.importorskip("gensim")
    rng = np.random.default_rng(1)
    names = [f"{side}{letter}" for letter in "abcdefghijkl" for side in ("land", "town")]
    topic_vectors = np.repeat(rng.standard_normal((12, 20)), 2, axis=0) + np.tile(
        rng.standard_normal((2, 20)), (12, 1)
    )
    vectors = np.vstack(
        [
            topic_vectors + 0.6 * rng.standard_normal(topic_vectors.shape),
            rng.standard_normal(topic_vectors.shape),
        ]
    )
    model = Embedding([name.title() for name in names] + names, vectors)
    pairs = list(zip(names[::2], names[1::2], strict=True))
    questions = [" ".join(a + b) for a in pairs for b in pairs if a != b]
    (tmp_path / "a.txt").write_text("\n".join([": towns", *questions]))
    (tmp_path / "p.tsv").write_text("".join(f"{a}\t{b}\t{rng.random():.3f}\n" for a, b in pairs))
    keyed_vectors = model.to_gensim()
    accuracy = keyed_vectors.evaluate_word_analogies(tmp_path / "a.txt")[0]
    assert evaluate_model(model, tmp_path / "a.txt")["accuracy"] == [pytest.approx(accuracy)]
    assert accuracy > 0.5
    assert evaluate_model(model, tmp_path / "p.tsv")["pearson"] == [
        pytest.approx(keyed_vectors.evaluate_word_pairs(tmp_path / "p.tsv")[0][0], abs=1e-5)
    ]


def test_pos_suffixes_are_stripped_unless_in_the_vocabulary(tmp_path):
    model = Embedding(["cat", "dog", "run", "run-v"], [[1, 0], [1, 0.1], [1, 0], [0, 1]])
    (tmp_path / "men.txt").write_text("cat-n dog-n 9\ncat-n run-v 1\ndog-n run-v 2\n")
    assert evaluate_model(model, tmp_path / "men.txt")["spearman"] == [pytest.approx(1)]


def test_a_text_passed_as_a_path_raises():
    with pytest.raises(QlsError, match="this is a text"):
        evaluate_model(Embedding(["a"], [[1]]), "cat dog 3 " * 999)
