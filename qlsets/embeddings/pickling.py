"""Pickling a model as a reference to its file, and unpickling it to the live instance if there is one.

Sets compare models by identity and refuse to mix them. A set sent to another process must therefore resolve
to the same instance as all other sets there, and as that process's `load` of the file.
"""

import os
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from qlsets.core.errors import InputFileError, QlsError

# A function that returns a model, and its arguments.
type Factory = tuple[Callable[..., Any], tuple[Any, ...]]

# Each model by its pickle id, and the most recently loaded model of each file by its factory.
_live_models: WeakValueDictionary[bytes | Factory, Any] = WeakValueDictionary()


def register_factory(model: Any, factory: Factory) -> None:
    """Record that `factory` reloads `model` from its file."""
    model._factory = factory
    _live_models[factory] = model


def reduce_model(model: Any, build_value_factory: Callable[[], Factory]) -> Factory:
    """Return the result of `model.__reduce__`. A model with no file is pickled by value."""
    pickle_id = vars(model).setdefault("_pickle_id", os.urandom(16))
    _live_models[pickle_id] = model
    if not hasattr(model, "_factory"):
        return _rebuild_model, (pickle_id, build_value_factory())
    return _reload_model, (pickle_id, model._factory, model.digest, str(model.origin["source"]))


def _rebuild_model(pickle_id: bytes, factory: Factory) -> Any:
    model = _live_models.get(pickle_id)
    return _register_id(factory[0](*factory[1]), pickle_id) if model is None else model


def _reload_model(pickle_id: bytes, factory: Factory, digest: str, source: str) -> Any:
    for key in (pickle_id, factory):
        if (model := _live_models.get(key)) is not None and model.digest == digest:
            return _register_id(model, pickle_id)
    hint = "a pickle refers to its model's file and does not hold it, so that file must be there, unchanged"
    try:
        model = factory[0](*factory[1])
    except QlsError as error:
        raise InputFileError(f"cannot unpickle the model {source}: {error.message}", hint) from error
    if model.digest != digest:
        path = factory[1][0] if factory[1] else source
        raise InputFileError(f"cannot unpickle a model: {path} has changed since it was pickled", hint)
    return _register_id(model, pickle_id)


def _register_id(model: Any, pickle_id: bytes) -> Any:
    # With the same id, a result that is sent back resolves to the sender's instance.
    vars(model).setdefault("_pickle_id", pickle_id)
    _live_models[pickle_id] = model
    return model
