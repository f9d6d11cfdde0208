"""The commands that start with a colon. They belong to the REPL, not to the language."""

from typing import NamedTuple

from qlsets.core.errors import QlsError, suggest_choice
from qlsets.language.statements.steps import State

from ..display.text import escape_controls
from ..editor.completion import Candidate, complete_code, complete_path, match_prefix
from ..editor.inputs import split_command
from .help import list_subjects


class Command(NamedTuple):
    argument: str
    doc: str


# The handler of each command is `Shell.do_NAME`.
COMMANDS = {
    "help": Command("[SUBJECT]", "show this page, or the page on a topic or function"),
    "vars": Command("", "list the defined names"),
    "models": Command("", "list the models; * marks the current one"),
    "time": Command("[CODE]", "time this code, or turn timing on or off"),
    "save": Command("FILE", "write the successful statements as a script"),
    "review": Command('SET [in DOCS] [to "FILE"]', "answer yes or no to candidate words, or to documents"),
    "reset": Command("", "clear all names, options and loaded models"),
    "quit": Command("", "exit, as Ctrl-D does"),
}
_ABBREVIATIONS = {"q": "quit", "exit": "quit", "ls": "vars", "h": "help", "?": "help", "": "help"}


def resolve_command(typed_name: str, argument: str) -> str:
    """The command's full name. Raises `QlsError` if it is unknown or does not take `argument`."""
    name = _ABBREVIATIONS.get(typed_name, typed_name)
    if name not in COMMANDS:
        names = [f":{name}" for name in COMMANDS]
        hint = suggest_choice(f":{name}", names) or f"the commands are {', '.join(names)}"
        if name in ("load", "train", "use", "import", "option", "explain"):
            hint = f"{name} is a statement, so omit the colon; see :help {name}"
        raise QlsError(f"there is no command :{name}", hint)
    if argument and not COMMANDS[name].argument:
        raise QlsError(f":{typed_name} takes no argument")
    return name


def suggest_command(word: str) -> str | None:
    """A note for an input of one `word` that was probably intended as a command."""
    if word in COMMANDS:
        return f"{word} was evaluated as a word; the command is :{word}"
    if word in list_subjects():
        return f"{word} was evaluated as a word; see also :help {word}"
    return "clear was evaluated as a word; Ctrl-L clears the screen" if word == "clear" else None


def _find_candidates(state: State, text: str) -> list[Candidate]:
    match split_command(text):
        case None:
            return complete_code(state, text)
        case prefix, None:
            return match_prefix(prefix, [(name, command.doc) for name, command in COMMANDS.items()])
        case "help", str(argument):
            return match_prefix(argument, list_subjects().items())
        case "save", str(argument):
            return complete_path(argument.lstrip("\"'"))
        case "time" | "review", str(argument):
            return complete_code(state, argument)
    return []


def complete_input(state: State, text: str) -> list[Candidate]:
    """The candidates for a cursor at the end of `text`, without duplicates or control characters."""
    candidates: dict[str, Candidate] = {}
    for candidate in _find_candidates(state, text):
        if escape_controls(candidate.text) == candidate.text:
            description = escape_controls(candidate.description)
            candidates.setdefault(candidate.text, candidate._replace(description=description))
    return list(candidates.values())
