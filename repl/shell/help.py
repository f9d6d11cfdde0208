"""`:help`. The pages on functions and options are generated from the registry of built-ins."""

from collections.abc import Iterable, Mapping, Sequence

from qlsets.core.errors import QlsError, suggest_choice
from qlsets.language.builtins import catalog
from qlsets.language.builtins.registry import BuiltinFunction, Parameter, describe_types
from qlsets.language.statements.actions import ACTIONS

from ..display.text import Line, Page, measure_width, wrap_items, wrap_text
from ..editor.highlighting import highlight_input
from .help_topics import FIRST_STEPS, KEYS, TOPICS, HelpTopic

_MIN_WIDTH, _MAX_WIDTH = 20, 100


def list_subjects() -> dict[str, str]:
    """The subjects of `:help`, each with a short description."""
    topics = {name: topic.summary for name, topic in TOPICS.items()}
    functions = sorted(catalog.load_functions().items())
    signatures = {name: overloads[0].signature for name, overloads in functions}
    return topics | {"functions": "all the functions", "keys": "editing keys"} | signatures


def _render_paragraphs(text: str, page_width: int) -> list[Line]:
    lines: list[Line] = []
    for paragraph in text.replace("`", "").split("\n\n"):
        lines += [[], *wrap_text(paragraph, page_width)]
    return lines[1:]


def _render_examples(examples: Iterable[str]) -> list[Line]:
    return [[("", "  "), *highlight_input(example, _CapitalizedNames())] for example in examples]


class _CapitalizedNames:
    """The variables of the examples, which start with a capital letter."""

    def __contains__(self, name: object) -> bool:
        return str(name)[0].isupper()


def _render_terms(descriptions: Mapping[str, str], style: str, page_width: int) -> list[Line]:
    """Two columns. A description starts on the next line if its term takes a third of `page_width`."""
    indent = 4 + max(
        (measure_width(term) for term in descriptions if measure_width(term) < page_width // 3), default=0
    )
    lines: list[Line] = []
    for term, text in descriptions.items():
        rows = [" " * indent + row for row in wrap_items(text.replace("`", "").split(), page_width - indent)]
        first_row = (
            rows.pop(0)[2 + measure_width(term) :] if rows and measure_width(term) + 4 <= indent else ""
        )
        lines += [[(style, f"  {term}"), ("", first_row)], *([("", row)] for row in rows)]
    return lines


def _render_parameters(parameters: Iterable[Parameter], page_width: int) -> list[Line]:
    docs = {str(parameter): parameter.doc or describe_types(parameter.accepts) for parameter in parameters}
    return _render_terms(docs, "variable", page_width)


def _render_function(overloads: Sequence[BuiltinFunction], page_width: int) -> list[Line]:
    lines: list[Line] = []
    for function in overloads:
        lines += [[], [("function", function.signature)], *_render_paragraphs(function.doc, page_width)]
        lines += _render_parameters(function.parameters, page_width)
        lines += [[("faint", "For example:")], *_render_examples([function.example])]
    return lines[1:]


def _render_topic(topic: HelpTopic, page_width: int) -> list[Line]:
    lines = [*_render_paragraphs(topic.text, page_width), [], *_render_examples(topic.examples)]
    for name in topic.actions:
        options = [parameter for parameter in ACTIONS[name].parameters if parameter.is_keyword_only]
        lines += [
            [],
            [("strong", f"Options of {name}, after with")],
            *_render_parameters(options, page_width),
        ]
    return lines


def _render_overview(commands: Mapping[str, str], page_width: int) -> list[Line]:
    return [
        [("strong", "Try")],
        *_render_examples(FIRST_STEPS),
        [("strong", "Commands")],
        *_render_terms(commands, "keyword", page_width),
        [("strong", "Topics"), ("faint", ", as in :help sets")],
        *([("", f"  {row}")] for row in wrap_items([*TOPICS, "functions", "keys"], page_width - 2)),
        [("strong", "Functions"), ("faint", ", as in :help member")],
        *([("function", f"  {row}")] for row in wrap_items(sorted(catalog.load_functions()), page_width - 2)),
    ]


def render_help(subject: str, commands: Mapping[str, str], page: Page) -> list[Line]:
    """The page on `subject`. `commands` maps the usage of each REPL command to its description."""
    page_width, name = max(_MIN_WIDTH, min(page.width, _MAX_WIDTH)), subject.lower().removesuffix("()")
    topics = {alias: topic for title, topic in TOPICS.items() for alias in (title, *topic.aliases)}
    functions = dict(sorted(catalog.load_functions().items()))
    if name in functions:
        return _render_function(functions[name], page_width)
    if name in topics:
        return _render_topic(topics[name], page_width)
    if name == "functions":
        descriptions: dict[str, str] = {}
        for function in (function for overloads in functions.values() for function in overloads):
            descriptions[function.signature] = f"{descriptions.get(function.signature, '')} {function.doc}"
        return _render_terms(descriptions, "function", page_width)
    if name == "keys":
        return _render_terms(KEYS, "strong", page_width)
    if name in ("", "help", "me", "topics", "commands"):
        return _render_overview(commands, page_width)
    for usage, doc in commands.items():
        if usage.split()[0] == f":{name.lstrip(':')}":
            return _render_terms({usage: doc}, "keyword", page_width)
    hint = suggest_choice(name, [*list_subjects(), *topics]) or ":help lists the topics and functions"
    raise QlsError(f"there is no help on {subject}", hint)
