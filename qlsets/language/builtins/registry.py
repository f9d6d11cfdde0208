"""The registry of built-in functions and operators.

A built-in is a Python function decorated with `@builtin`. Its first parameter is the `Context`. Its other
parameters, their annotations and its docstring's first paragraph are public: the checker, completion, help
and the reference use them. Annotations may be the classes in `value_types.py`, `Literal[...]`,
`Labelled[...]` and unions of these; the fields of an `options` dataclass become keyword-only parameters.
Functions with the same name are overloads: a call selects the one that needs the fewest conversions.
"""

import dataclasses
import inspect
from bisect import insort
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from qlsets.embeddings.embedding import Embedding
from qlsets.language.runtime.nodes import BoundsFunction
from qlsets.language.runtime.value_types import TYPES_BY_CLASS, get_class_type
from qlsets.language.runtime.values import Labelled, ValueType, Vector

# The annotations that their type's noun would describe wrongly.
_ANNOTATION_NOUNS = {
    Embedding: "a model's name",
    Vector: "a word or vector",
    int: "a whole number",
    Path: "a path in quotes",
}
REQUIRED: Any = inspect.Parameter.empty


def get_annotation_type(annotation: Any) -> ValueType:
    """A `Literal[...]` annotation is a string."""
    return TYPES_BY_CLASS.get(annotation, ValueType.STRING)


@cache
def get_choices(annotation: Any) -> tuple[str, ...]:
    """Return the bare names that a parameter with this annotation accepts literally."""
    if annotation is bool:
        return ("true", "false")
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def describe_types(annotations: Sequence[Any]) -> str:
    """Return a phrase such as "a number or a set". A set includes word lists."""
    accepts_sets = ValueType.SET in map(get_annotation_type, annotations)
    phrases = [
        _ANNOTATION_NOUNS.get(annotation)
        or TYPES_BY_CLASS.get(annotation)
        or f"one of {', '.join(get_choices(annotation))}"
        for annotation in annotations
        if not (accepts_sets and get_annotation_type(annotation) is ValueType.LIST)
    ]
    return " or ".join(dict.fromkeys(phrases))


def _split_union(annotation: Any) -> tuple[Any, ...]:
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return tuple(member for member in members if member is not NoneType)


class Parameter(NamedTuple):
    name: str
    accepts: tuple[Any, ...]
    default: Any = REQUIRED
    is_keyword_only: bool = False
    is_variadic: bool = False
    is_labelled: bool = False
    # The name in the Python signature; None for a field of the options dataclass.
    python_name: str | None = None
    doc: str = ""

    def __str__(self) -> str:
        if self.default is REQUIRED:
            return self.name + ", ..." * self.is_variadic
        default = str(self.default).lower() if isinstance(self.default, bool) else self.default
        return f"{self.name}={'' if default is None else default}"


def _convert_parameter(parameter: inspect.Parameter) -> Parameter:
    is_labelled = get_origin(parameter.annotation) is Labelled
    return Parameter(
        # A trailing underscore keeps a name such as `list` from shadowing Python's.
        parameter.name.rstrip("_"),
        _split_union(get_args(parameter.annotation)[0] if is_labelled else parameter.annotation),
        parameter.default,
        parameter.kind is parameter.KEYWORD_ONLY,
        parameter.kind is parameter.VAR_POSITIONAL,
        is_labelled,
        parameter.name,
    )


@dataclasses.dataclass(eq=False)
class BuiltinFunction:
    name: str
    run: Callable[..., Any]
    example: str = ""
    batched: bool = False
    bounds: BoundsFunction | None = None

    @property
    def doc(self) -> str:
        return " ".join(inspect.cleandoc(self.run.__doc__ or "").partition("\n\n")[0].split())

    @cached_property
    def signature(self) -> str:
        return (
            f"{self.name}({', '.join([*map(str, self.declared_parameters), *['...'] * bool(self.options)])})"
        )

    @cached_property
    def result_type(self) -> ValueType:
        value_types = set(map(get_class_type, _split_union(self.run.__annotations__["return"])))
        return ValueType.SET if ValueType.SET in value_types else value_types.pop()

    @cached_property
    def options(self) -> Any:
        """The dataclass of the parameter `options`, if there is one."""
        return self.run.__annotations__.get("options")

    @cached_property
    def declared_parameters(self) -> list[Parameter]:
        """The parameters in the Python signature, except the context and `options`."""
        _, *parameters = inspect.signature(self.run).parameters.values()
        return [_convert_parameter(parameter) for parameter in parameters if parameter.name != "options"]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The declared parameters, followed by the fields of `options`."""
        return self.declared_parameters + [
            Parameter(
                field.name, _split_union(field.type), field.default, True, doc=field.metadata.get("doc", "")
            )
            for field in (dataclasses.fields(self.options) if self.options else ())
        ]


FUNCTIONS: dict[str, list[BuiltinFunction]] = {}
OPERATORS: dict[tuple[str, int], list[BuiltinFunction]] = {}


def _insert_overload(overloads: list[BuiltinFunction], function: BuiltinFunction) -> None:
    """Sort by module, so that help and messages do not depend on the import order."""
    insort(overloads, function, key=lambda overload: overload.run.__module__)


def builtin[F: Callable[..., Any]](
    example: str, *, name: str | None = None, batched: bool = False, bounds: BoundsFunction | None = None
) -> Callable[[F], F]:
    """Register a function. A `batched` one also accepts the arrays that `find` passes.

    With `bounds`, a `find` by this function of its variable and one other argument prunes its candidates.
    """

    def register_function(run: F) -> F:
        function = BuiltinFunction(name or run.__name__.rstrip("_"), run, example, batched, bounds)
        _insert_overload(FUNCTIONS.setdefault(function.name, []), function)
        return run

    return register_function


def operator[F: Callable[..., Any]](
    symbol: str, *, batched: bool = False, bounds: BoundsFunction | None = None
) -> Callable[[F], F]:
    """Register an overload of the operator `symbol`."""

    def register_operator(run: F) -> F:
        overloads = OPERATORS.setdefault((symbol, run.__code__.co_argcount - 1), [])
        _insert_overload(overloads, BuiltinFunction(symbol, run, "", batched, bounds))
        return run

    return register_operator
