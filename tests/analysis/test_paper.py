"""The scripts in examples/paper/, on files made here and, where it is present, on the public data."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from qlsets import Embedding

SCRIPTS = Path(__file__).parents[2] / "examples" / "paper"
pytestmark = pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")


@pytest.fixture
def run_script(monkeypatch, capsys):
    """A script's output, as a dict from each row's label to the rest of its line."""

    def capture_rows(name, *arguments):
        monkeypatch.syspath_prepend(SCRIPTS)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        rows = (re.split(r" = |  +", line, maxsplit=1) for line in capsys.readouterr().out.splitlines())
        return {row[0]: row[-1] for row in rows}

    return capture_rows


def parse_numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


@pytest.fixture
def input_paths(tmp_path):
    """A model, a WordNet and a word list, in which three words are both colours and fruits."""
    letters = "abcdefghijklmnopqrstuvwxy"
    colors = [f"color{letter}" for letter in letters]
    fruits = [f"fruit{letter}" for letter in letters] + colors[:3]
    words = list(dict.fromkeys(colors + fruits + [f"other{a}{b}" for a in letters for b in "abc"]))
    rng = np.random.default_rng(0)
    topics = np.array([[word in colors, word in fruits] for word in words]) @ rng.standard_normal((2, 200))
    Embedding(words, 2 * topics + rng.standard_normal(topics.shape)).save(tmp_path / "model.qlm")
    (tmp_path / "counts.txt").write_text("".join(f"{word} 9\n" for word in words))

    roots = [noun for noun, _ in runpy.run_path(str(SCRIPTS / "wordnet_sets.py"))["ROOTS"].values()]
    hyponyms = {
        "color": colors[:1],
        colors[0]: colors[1:],
        "edible_fruit": fruits[1:-3] + colors[1:3] + ["fruita"],
    }
    nodes = {word: f"{offset:08}" for offset, word in enumerate(roots + words)}
    with (tmp_path / "index.noun").open("w") as index, (tmp_path / "data.noun").open("w") as data:
        for word, offset in nodes.items():
            pointers = [f"~ {nodes[child]} n 0000" for child in hyponyms.get(word, [])]
            print(f"{word} n 1 0 1 0 {offset}", file=index)
            print(f"{offset} 03 n 01 {word} 0 {len(pointers):03}", *pointers, "| a gloss ~ here", file=data)
    return tmp_path / "model.qlm", tmp_path, tmp_path / "counts.txt"


def test_wordnet_sets_hold_hyponyms_at_every_depth(run_script, input_paths):
    sets = run_script("wordnet_sets.py", *input_paths)
    assert list(sets) == ["Color", "Fruit"]
    assert sets["Color"].count("color") == 25
    assert sets["Fruit"].startswith("<colorb, colorc, fruita, ")


def test_membership_leaves_each_word_out(run_script, input_paths):
    rows = [parse_numbers(row) for row in list(run_script("membership.py", *input_paths).values())[2:]]
    assert len(rows) == 5
    assert all(negative < positive < 0.99 and delta > 0.1 for positive, negative, delta in rows)


def test_neighbours_come_from_the_other_half(run_script, input_paths):
    assert re.match(r"color[bdfhjlnprtvx]\*", run_script("neighbours.py", *input_paths)["Color"])


def test_sts_reads_both_layouts(run_script, input_paths, tmp_path):
    rows = [
        ("colord colore", "colord colore", "5"),
        ("colord colore", "colord fruitb", "2.5"),
        ("colord", "otheraa", "0"),
    ]
    for name in ("sts12", "STS13-en-test"):
        (tmp_path / name).mkdir()
    (tmp_path / "sts12/a.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    rows.insert(1, ("colord", "colore", ""))
    (tmp_path / "STS13-en-test/STS.input.a.txt").write_text("".join(f"{a}\t{b}\n" for a, b, _ in rows))
    (tmp_path / "STS13-en-test/STS.gs.a.txt").write_text("".join(f"{rating}\n" for _, _, rating in rows))
    table = run_script("sts.py", input_paths[0], tmp_path)
    for method in ("subspace", "jaccard", "mean", "dynamax", "bertscore"):
        (correlation,) = set(parse_numbers(table[method]))
        assert correlation > 85


def test_the_sts_table_on_glove(run_script, public_data, pretrained):
    table = {
        label: parse_numbers(row)
        for label, row in run_script("sts.py", pretrained / "glove.bin", public_data / "sts").items()
    }
    assert table["jaccard"][1:10:2] == pytest.approx([51.6, 50.6, 59.4, 67.3, 59.7], abs=0.5)
    assert table["mean"][:10:2] == pytest.approx([51.7, 49.3, 54.0, 56.2, 50.3], abs=0.5)
    assert table["dynamax"][:10:2] == pytest.approx([58.1, 53.8, 64.4, 70.5, 68.8], abs=0.5)
    assert table["subspace"][10] > 69
