# ruff: noqa: RUF009 (`_define_option` returns a dataclass field)
"""The options of `train`. The checker and completion read this module, so it imports nothing heavy."""

import math
import numbers
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_args

from qlsets.core.errors import QlsError, check_choice, suggest_choice
from qlsets.embeddings.embedding import Embedding
from qlsets.text.normalization import TokenizerName
lazy from qlsets.core.threads import get_core_count

Arch = Literal["skipgram", "cbow", "svd"]
Sampler = Literal["calibrated", "strict", "standard"]
_DEFAULT_DIM = 100
_MAX_INT = 1 << 62

type _Validator = Callable[
    [str, Any], Any
]  # takes an option's name and value, and returns the validated value


def _require_int(minimum: int, maximum: int) -> _Validator:
    def check_integer(name: str, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise QlsError(f"{name} must be a whole number, not {value!r}")
        if not minimum <= int(value) <= maximum:
            bound = f"at least {minimum}" if int(value) < minimum else f"at most {maximum:,}"
            raise QlsError(f"{name} must be {bound}, not {value}")
        return int(value)

    return check_integer


def _check_non_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise QlsError(f"{name} must be a number, 0 or more, not {value!r}")
    return float(value)


def _require_choice(literal: Any) -> _Validator:
    return lambda name, value: check_choice(name, value, get_args(literal))


def _require_type(expected_type: Any, description: str) -> _Validator:
    def check_type(name: str, value: Any) -> Any:
        if not isinstance(value, expected_type):
            raise QlsError(f"{name} must be {description}, not {value!r}")
        return value

    return check_type


def _define_option(default: Any, doc: str, check: _Validator, *, recorded: bool = True) -> Any:
    """A field. A `recorded` option affects the model, given the encoded corpus, and is a hyperparameter."""
    return field(default=default, metadata={"doc": doc, "check": check, "recorded": recorded})


_check_bool = _require_type(bool, "true or false")


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainOptions:
    """The options of `train`. The defaults are word2vec's, except for `arch` and `sampler`."""

    arch: Arch = _define_option(
        "skipgram", "skipgram, cbow, or svd (reduced pair counts)", _require_choice(Arch)
    )
    sampler: Sampler = _define_option(
        "calibrated", "calibrated or strict (true negatives only), or standard", _require_choice(Sampler)
    )
    cooccur: int | None = _define_option(
        None, "words this close on a line co-occur; window, or more", _require_int(1, 1000)
    )
    dim: int | None = _define_option(
        None, f"the number of dimensions: {_DEFAULT_DIM}, or init's", _require_int(1, 10_000)
    )
    window: int = _define_option(5, "the maximum number of context words on each side", _require_int(1, 1000))
    negatives: int = _define_option(5, "noise words for each example", _require_int(1, 1000))
    epochs: int = _define_option(5, "passes over the corpus", _require_int(1, 100_000))
    min_count: int = _define_option(5, "words with a lower count are dropped", _require_int(0, _MAX_INT))
    sample: float = _define_option(
        0.001, "words above this frequency are subsampled; 0 for none", _check_non_negative
    )
    lr: float = _define_option(0.025, "the initial learning rate", _check_non_negative)
    seed: int = _define_option(
        1, "one seed gives identical bytes on any number of threads", _require_int(0, _MAX_INT)
    )
    threads: int | None = _define_option(
        None, "the number of threads; all cores by default", _require_int(1, 1024), recorded=False
    )
    tokenize: TokenizerName = _define_option(
        "words", "words, spaces, japanese, or icu", _require_choice(TokenizerName)
    )
    phrases: bool = _define_option(False, "learn phrases such as new_york", _check_bool)
    lowercase: bool = _define_option(True, "false keeps Essen apart from essen", _check_bool)
    subwords: bool = _define_option(False, "give unseen words a vector from their n-grams", _check_bool)
    column: str | int | None = _define_option(
        None, "a table's column of texts", _require_type(str | int, "a name or a number"), recorded=False
    )
    sheet: str | int | None = _define_option(
        None, "a workbook's sheet", _require_type(str | int, "a name or a number"), recorded=False
    )
    header: bool | None = _define_option(
        None, "false for a table with no header", _check_bool, recorded=False
    )
    encoding: str | None = _define_option(
        None, "the corpus's encoding, if not UTF-8", _require_type(str, "a string"), recorded=False
    )
    init: Embedding | Path | str | None = _define_option(
        None,
        "a model to continue training from",
        _require_type(Embedding | str | os.PathLike, "a model or a path"),
        recorded=False,
    )
    checkpoint: Path | str | None = _define_option(
        None,
        "a directory to save progress in and resume from",
        _require_type(str | os.PathLike, "a path"),
        recorded=False,
    )

    def __post_init__(self) -> None:
        for option in fields(TrainOptions):
            if (value := getattr(self, option.name)) is not None or option.default is not None:
                object.__setattr__(self, option.name, option.metadata["check"](option.name, value))
        if self.lr == 0:
            raise QlsError("lr must be above 0")
        if self.sample >= 1:
            raise QlsError(f"sample is a frequency and must be below 1, not {self.sample:g}", "try 0.001")
        if self.checkpoint and self.arch == "svd":
            raise QlsError("arch=svd has no epochs to resume from", "omit checkpoint")
        if self.init is not None and self.arch == "svd":
            raise QlsError("arch=svd cannot continue from a model", "omit init, or use arch=skipgram")
        if isinstance(self.init, Embedding) and self.init.is_contextual:
            raise QlsError("init must be a model of static word vectors, not a transformer")
        if self.dim and self.dim != self.dimensions:
            raise QlsError(f"dim is {self.dim}, but the init model has {self.dimensions}", "omit dim")
        if self.cooccur_distance < self.window:
            raise QlsError(f"cooccur ({self.cooccur}) must be at least window ({self.window})")

    @staticmethod
    def from_arguments(**options: Any) -> TrainOptions:
        """Build options from keyword arguments. An unknown name raises QlsError with a suggestion."""
        names = [option.name for option in fields(TrainOptions)]
        for name in options:
            if name not in names:
                hint = suggest_choice(name, names) or f"the options are {', '.join(names)}"
                raise QlsError(f"train has no option {name}", hint)
        return TrainOptions(**options)

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """The options that affect the model, as JSON data."""
        unused_names = (
            ("sampler", "cooccur", "negatives", "epochs", "sample", "lr") if self.arch == "svd" else ()
        )
        names = [option.name for option in fields(TrainOptions) if option.metadata["recorded"]]
        resolved_values = {"cooccur": self.cooccur_distance, "dim": self.dimensions}
        return {
            name: resolved_values.get(name, getattr(self, name)) for name in names if name not in unused_names
        }

    @property
    def cooccur_distance(self) -> int:
        """The maximum distance at which two words co-occur."""
        return self.cooccur or self.window

    @property
    def dimensions(self) -> int:
        """The model's number of dimensions, once `init` is loaded."""
        return self.init.dim if isinstance(self.init, Embedding) else self.dim or _DEFAULT_DIM

    @property
    def thread_count(self) -> int:
        """The number of threads to run."""
        return self.threads or get_core_count()
