from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from qlsets.repl.notebook import build_mime_bundle

import qlsets

NOTEBOOK_PATH = Path(__file__).parents[2] / "examples" / "notebook.ipynb"
EXTRA_CELLS = {
    "error": "%%qls\n1\ndim(Colr)",
    "no interpolation": 'cat = "dog"\n%qls {cat}',
    "from python": 'display(qls["Color"] & qls["Fruit"], qls.eval("plot(Color, Fruit, words=<red>)"))',
    "warning": '%qls dim(text("cat xqzzy"))',
    "progress": (
        "import time, qlsets\n"
        "for done in range(3):\n"
        '    qls.progress(qlsets.Progress("<b>", done, 4))\n'
        "    time.sleep(0.15)"
    ),
}


@pytest.fixture(scope="module")
def outputs():
    """The outputs of the example's cells by source, and of EXTRA_CELLS by name."""
    notebook = nbformat.read(NOTEBOOK_PATH, as_version=4)
    notebook.cells += map(nbformat.v4.new_code_cell, EXTRA_CELLS.values())
    client = NotebookClient(notebook, allow_errors=True)
    client.execute()
    names = {source: name for name, source in EXTRA_CELLS.items()}
    return {
        names.get(cell.source, cell.source): cell.outputs
        for cell in notebook.cells
        if cell.cell_type == "code"
    }


def test_the_example_notebook_runs(outputs):
    example_outputs = [output for name, cell in outputs.items() if name not in EXTRA_CELLS for output in cell]
    assert {output.output_type for output in example_outputs} == {"display_data", "execute_result"}
    mime_types = [mime_type for output in example_outputs for mime_type in output.data]
    assert mime_types.count("text/html") >= 7
    assert mime_types.count("image/svg+xml") == 1


def test_values_from_python_render_too(outputs):
    subspace, plot = outputs["from python"]
    assert "<table>" in subspace.data["text/html"]
    assert "a set of" in subspace.data["text/plain"]
    assert ">red<" in plot.data["image/svg+xml"]


def test_an_error_fails_the_cell_without_a_traceback(outputs):
    (error,) = outputs["error"]
    assert error.traceback[1:] == [
        "  --> <cell>:2:5",
        "   | dim(Colr)",
        "   |     ^^^^",
        "hint: did you mean Color?",
    ]


def test_braces_are_a_set_and_never_a_python_variable(outputs):
    assert outputs["no interpolation"][0].data["text/plain"].startswith("<cat>\n")


def test_warnings_and_progress(outputs):
    assert outputs["warning"][0].text == "warning: skipped 1 unknown word: xqzzy\n"
    assert outputs["progress"][0].data["text/html"].startswith("&lt;b&gt; <progress value=")


def test_words_are_html_escaped(tiny_model):
    session = qlsets.Session(tiny_model)
    for code in ("nearest(cat, 99)", '<"<script>">', '~<"<script>">'):
        html = build_mime_bundle(session.eval(code))["text/html"]
        assert "&lt;script&gt;" in html
        assert "<script>" not in html
        assert "\x1b" not in html


def test_a_long_table_is_truncated():
    bundle = build_mime_bundle(qlsets.Table.from_columns(n=range(5000)))
    assert bundle["text/html"].count("<tr>") == 41
    assert all("the first 40 of" in content for content in bundle.values())
