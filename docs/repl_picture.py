"""Draws docs/repl.svg from what the REPL prints for a few queries on the bundled model.

Usage: python docs/repl_picture.py [FILE.svg]
"""

import io
import re
import sys
from pathlib import Path

from qlsets.repl.display.descriptions import convert_for_display
from qlsets.repl.display.rendering import render_value
from qlsets.repl.display.text import STYLES, Page
from qlsets.repl.editor.highlighting import highlight_input
from qlsets.repl.editor.prompt import PROMPT
from qlsets.repl.shell.scripts import check_sources
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from qlsets import Session
from qlsets.core.spans import SourceText

QUERIES = [
    "Color",
    "Fruit",
    "Color & Fruit",
    "member(orange, Color & Fruit)",
    "nearest(king - man + woman, 3)",
]
PAGE = Page(72, is_styled=True, is_brief=True)


def render_session():
    session = Session()
    for query in QUERIES:
        yield [("hint", PROMPT), *highlight_input(query, session)]
        results = []
        check_sources(session.state, [SourceText(query)]).run(results.append)
        for result in results:
            for block in render_value(convert_for_display(result, is_brief=True), PAGE):
                yield from block


def main():
    console = Console(file=io.StringIO(), width=PAGE.width, record=True)
    for line in render_session():
        console.print(Text.assemble(*((text, STYLES.get(style, "")) for style, text in line)))
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("repl.svg")
    svg = console.export_svg(title="qlsets", theme=MONOKAI, unique_id="repl")
    # rich's @font-face rules would make each viewer download a font.
    path.write_text(re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL), "utf-8")


if __name__ == "__main__":
    main()
