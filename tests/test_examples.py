"""Every example prints its snapshot, and every qls and python block of the manual runs.

QLSETS_UPDATE_GOLDEN=1 rewrites the snapshots.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from qlsets.repl.cli import main

import qlsets
from qlsets.language.builtins.catalog import load_functions

ROOT = Path(__file__).parent.parent
DECIMAL_PATTERN = r"-?\d+\.\d+(?:e[-+]\d+)?"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def tokenize_output(text):
    """Split `text` into floats and characters: last digits, and so column widths, vary between processors."""
    return [
        float(token) if re.fullmatch(DECIMAL_PATTERN, token) else token
        for token in re.findall(rf"{DECIMAL_PATTERN}|\S", text)
    ]


def assert_matches_snapshot(name, output):
    snapshot = ROOT / "tests" / "snapshots" / f"{name}.txt"
    if os.environ.get("QLSETS_UPDATE_GOLDEN"):
        snapshot.write_text(output, "utf-8")
    expected = tokenize_output(snapshot.read_text("utf-8"))
    assert tokenize_output(output) == pytest.approx(expected, abs=2e-3), output


@pytest.fixture(autouse=True)
def enter_examples_copy(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path / "examples")


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.qls")))
def test_script(name, capsys):
    assert main([name]) == 0
    assert_matches_snapshot(name, capsys.readouterr().out)


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_program(name):
    assert_matches_snapshot(name, subprocess.check_output([sys.executable, name], text=True))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "qls")], ids=lambda page: page.name
)
def test_qls_blocks(page, capsys):
    assert main([argument for block in extract_code_blocks(page, "qls") for argument in ("-e", block)]) == 0
    assert "error" not in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_python_blocks(page):
    namespace = {}
    for block in extract_code_blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert namespace["qlsets"] is qlsets


def test_readme_output_matches_its_queries(capsys):
    readme = ROOT / "README.md"
    for query, expected_output in zip(
        extract_code_blocks(readme, "qls"), extract_code_blocks(readme, "text"), strict=True
    ):
        assert main(["-e", query]) == 0
        assert tokenize_output(capsys.readouterr().out) == pytest.approx(
            tokenize_output(expected_output), abs=2e-3
        )


def collect_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in collect_anchors(target), f"{name}#{anchor}"


def test_reference_lists_every_builtin_signature():
    reference = (ROOT / "docs" / "language.md").read_text("utf-8")
    signatures = {function.signature for overloads in load_functions().values() for function in overloads}
    assert [signature for signature in sorted(signatures) if f"`{signature}`" not in reference] == []
