"""`python -m qlsets.grammar` compiles qlsets.lark to parser.json, so that no process repeats the analysis."""

from pathlib import Path

from lark import Lark
lazy from lark.tools.serialize import serialize

GRAMMAR_DIRECTORY = Path(__file__).parent


def compile_grammar() -> Lark:
    grammar = (GRAMMAR_DIRECTORY / "qlsets.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", maybe_placeholders=True)


if __name__ == "__main__":
    parser = compile_grammar()
    with (GRAMMAR_DIRECTORY / "parser.json").open("w", encoding="utf-8") as file:
        serialize(parser, file)  # type: ignore[no-untyped-call]
