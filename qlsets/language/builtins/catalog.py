"""The modules of built-ins. Importing one registers its functions in `registry.py`.

Most queries need only the eagerly imported modules. The deferred ones load on demand, so they must not add
operators, or overloads of an eager module's functions.
"""

from importlib import import_module

from qlsets.language.builtins import columns, lists, numbers, registry, sets, vectors  # noqa: F401
from qlsets.language.builtins.registry import BuiltinFunction

_DEFERRED_MODULES = (
    "dictionaries",
    "documents",
    "learning",
    "lexicon",
    "models",
    "passages",
    "plots",
    "summaries",
    "tables",
)


def load_functions() -> dict[str, list[BuiltinFunction]]:
    """Return every function's overloads, by name."""
    for name in _DEFERRED_MODULES:
        import_module(f"{__package__}.{name}")
    return registry.FUNCTIONS


def get_overloads(name: str) -> list[BuiltinFunction]:
    """Return an empty list if no built-in is called `name`."""
    return registry.FUNCTIONS.get(name) or load_functions().get(name, [])


def get_operator_overloads(symbol: str, operand_count: int) -> list[BuiltinFunction]:
    return registry.OPERATORS[symbol, operand_count]
