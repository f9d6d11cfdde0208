import tracemalloc

import pytest

from qlsets import QlsError
from qlsets.analysis.evaluation.datasets import Analogies, ScoredPairs, read_dataset

PAIRS = ScoredPairs([("cat", "dog"), ("tea", "moon")], [7.0, 0.5])


@pytest.mark.parametrize(
    "content",
    [
        ",word1,word2,similarity\n0,cat,dog,7.0\n1,tea,moon,0.5\n2,,,\n",
        "Word 1\tWord 2\tHuman (mean)\t1\t2\ncat\tdog\t7\t6\t8\ntea\tmoon\t0.5\t0\t1\n",
        "cat;dog;7,000\ntea;moon;0,500\n",
        '{"text1": "cat", "text2": "dog", "score": 7}\n{"text1": "tea", "text2": "moon", "score": 0.5}',
    ],
)
def test_pair_layouts_give_the_same_pairs(file, content):
    assert read_dataset(file("a.txt", content)) == PAIRS


def test_the_score_column_is_selected_by_number(file):
    assert read_dataset(file("a.csv", "cat,dog,3,7\ntea,moon,9,0.5\n"), column=4, header=False) == PAIRS


def test_analogies_among_other_columns(file):
    path = file("a.csv", ",type,word1,word2,word3,target\n0,adj,big,bigger,old,older\n")
    assert read_dataset(path) == Analogies([["big", "bigger", "old", "older"]])


@pytest.mark.parametrize(
    "content", ["id,word1,word2\n1,a,b\n2,c,d\n", "word1,word2,pos,kind\na,b,n,x\nc,d,n,y\n"]
)
def test_other_columns_are_not_scores(file, content):
    assert read_dataset(file("a.csv", content)) == ScoredPairs([("a", "b"), ("c", "d")], [None, None])


def test_an_ambiguous_comma_is_an_error(file):
    with pytest.raises(QlsError, match=r"line 1: .*1,200"):
        read_dataset(file("a.tsv", "cat\tdog\t1,200\ntea\tmoon\t900\n"))


@pytest.mark.parametrize("row_index", [0, 1, 2000])
def test_a_row_of_many_empty_cells_uses_little_memory(file, row_index):
    rows = ["cat,dog,7"] * 2001
    rows[row_index] += "," * 16_384
    path = file("a.csv", "\n".join(rows))
    tracemalloc.start()
    try:
        assert read_dataset(path).scores == [7] * 2001
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
