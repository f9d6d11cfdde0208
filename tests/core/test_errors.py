"""Pickling an error keeps its data, and omits the source outside its span's lines."""

import pickle

import pytest

import qlsets


def raise_and_catch(script):
    with pytest.raises(qlsets.QlsError) as caught:
        qlsets.Session().eval(script)
    return caught.value


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ('x = "secret"\n\n1 + Animl\ny = "secret"', 3),
        ('x = "secret"\r\n1 + Animl\r\n# secret', 2),
        ("Animl\n# secret", 1),
        ("# secret\nAniml", 2),
        ("# secret\n  assert (1 ==\n 2)\n# secret", 2),
        ("# secret\n1 +", 2),
    ],
)
def test_a_pickled_error_has_only_the_lines_of_its_span(script, line):
    error = raise_and_catch(script)
    data = pickle.dumps(error)
    assert b"secret" not in data
    for copy in pickle.loads(data), pickle.loads(pickle.dumps(pickle.loads(data))):
        assert (type(copy), str(copy)) == (type(error), str(error))
        assert (copy.place.line, copy.place.column) == (line, error.place.column)
        assert (copy.place.text, copy.place.source_line) == (error.place.text, error.place.source_line)
    assert error.place.source.text == script


def test_an_error_without_a_span_keeps_its_attributes():
    copy = pickle.loads(pickle.dumps(qlsets.UnknownWordError("unknown", "a hint", words=["zorble"])))
    assert (copy.message, copy.hint, copy.place, copy.words) == ("unknown", "a hint", None, ("zorble",))
