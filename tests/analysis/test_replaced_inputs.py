"""A bound analysis keeps the previous content of an input file that `save` replaced."""

from pathlib import Path

import pytest

OPTIONS = "dim=8, epochs=1, min_count=1, sample=0, threads=1"
REPLACEMENTS = {
    "pairs.csv": 'table("new_pairs.csv")',
    "corpus.txt": 'read("new_corpus.txt")',
}


def write_corpus(name, stride):
    lines = (" ".join(f"cash{(row + stride * column) % 9}" for column in range(6)) for row in range(200))
    Path(name).write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("expression", "replaced_file"),
    [
        ('evaluate("pairs.csv")', "pairs.csv"),
        ('evaluate("pair*.csv")', "pairs.csv"),
        (f'stability("corpus.txt", "pairs.csv", 3, arch=cbow, {OPTIONS})', "pairs.csv"),
        (f'stability("corpus.txt", "pairs.csv", 3, arch=cbow, {OPTIONS})', "corpus.txt"),
        (f'changed("corpus.txt", "other_corpus.txt", {OPTIONS})', "corpus.txt"),
        (f'changed("other_corpus.txt", "corpus.txt", {OPTIONS})', "corpus.txt"),
    ],
)
def test_a_binding_keeps_the_content_of_a_replaced_file(session, expression, replaced_file):
    Path("pairs.csv").write_text("word1,word2,score\ncash0,cash1,9\ncash0,cash2,5\ncash1,cash3,1\n")
    Path("new_pairs.csv").write_text("word1,word2,score\ncash0,cash4,1\ncash0,cash5,2\n")
    for stride, name in enumerate(["corpus.txt", "other_corpus.txt", "new_corpus.txt"], 1):
        write_corpus(name, stride)
    expected_rows = list(session.eval(expression))
    replace = f'save {REPLACEMENTS[replaced_file]} to "{replaced_file}" with existing=replace'
    session.eval(f"Old = {expression}; {replace}")
    assert list(session.eval("Old")) == expected_rows
    assert list(session.eval(expression)) != expected_rows
