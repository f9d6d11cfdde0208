"""The `.qlset` format: a fuzzy set with its learned operands, as JSON. docs/learning.md describes it."""

import json
from pathlib import Path
from typing import Any, get_args

import numpy as np

from qlsets.core.errors import InputFileError, QlsError
from qlsets.documents.learning.features import VECTOR_START, TermFrequencies
from qlsets.documents.learning.learned_set import Classifier, FeatureSettings, LearnedSet
from qlsets.documents.scorers import ListLookup
from qlsets.embeddings.embedding import Embedding
from qlsets.io.reading import open_text
from qlsets.sets import expressions
from qlsets.sets.evaluation import resolve_context
from qlsets.sets.expressions import SetContext, SetTree, WordSequence
from qlsets.text.normalization import TokenizerName

_FORMAT, _VERSION = "qlset", 1
_OPERATIONS: dict[str, Any] = {
    "union": expressions.Union,
    "list union": expressions.ListUnion,
    "intersection": expressions.Intersection,
    "difference": expressions.Difference,
    "complement": expressions.Complement,
}
_OPERATION_NAMES = {operation: name for name, operation in _OPERATIONS.items()}

type Record = dict[str, Any]


def _describe_model(model: Embedding) -> Record:
    """A model's directory is omitted, since it may be private."""
    return {"name": Path(str(model.origin["source"])).name, "digest": model.digest}


def _list_operands(node: SetTree) -> list[SetTree]:
    return [node.settings.seed] if isinstance(node, LearnedSet) else expressions.get_children(node)


def _encode_node(node: SetTree) -> Record:
    if isinstance(node, LearnedSet):
        settings, classifier = node.settings, node.classifier
        return {
            "type": "learned",
            "encoder": None if settings.encoder is None else _describe_model(settings.encoder),
            "tokenize": settings.tokenize,
            "negation": settings.negation,
            "document_count": classifier.frequencies.document_count,
            "term_keys": classifier.frequencies.keys.tolist(),
            "term_counts": classifier.frequencies.counts.tolist(),
            "vector_means": classifier.vector_means.tolist(),
            "weights": classifier.weights.tolist(),
            # Many JSON tools would round a 64-bit integer.
            "fingerprints": list(map(str, classifier.fingerprints.tolist())),
            "held_out_log_odds": classifier.held_out_log_odds.tolist(),
        }
    if isinstance(node, WordSequence):
        return {"type": "list", "words": node.words, "typed": node.typed}
    if isinstance(node, expressions.ExactSet):
        raise QlsError("a .qlset file cannot hold a subspace", "save it as .qls")
    return {"type": _OPERATION_NAMES[type(node)]}


def format_set_file(context: SetContext, tree: SetTree) -> bytes:
    """Nodes are listed in post-order and refer to their operands by index, so the JSON has a fixed depth."""
    records: list[Record] = []

    def append_node(node: SetTree, operands: list[int]) -> int:
        if isinstance(node, expressions.Pinned):
            return operands[0]
        records.append(_encode_node(node) | {"operands": operands})
        return len(records) - 1

    expressions.fold_tree(tree, append_node, _list_operands)
    if not any(record["type"] == "learned" for record in records):
        raise QlsError(
            "a .qlset file is for a learned set, and this set has only word lists", "save it as .qls"
        )
    model = _describe_model(resolve_context(context, tree).model)
    return json.dumps({"format": _FORMAT, "version": _VERSION, "model": model, "nodes": records}).encode()


def _decode_array(record: Record, key: str, dtype: type[np.number[Any]], length: int | None = None) -> Any:
    """Without a `length`, the values are keys and must be in ascending order."""
    array = np.array(record[key], dtype)
    is_valid = array.ndim == 1 and (
        (array[1:] > array[:-1]).all() if length is None else len(array) == length
    )
    if not is_valid or not np.isfinite(array).all():
        raise ValueError(f"invalid {key}")
    return array


def _decode_classifier(record: Record, word_count: int, dim: int) -> Classifier:
    keys, fingerprints = (_decode_array(record, key, np.int64) for key in ("term_keys", "fingerprints"))
    counts, document_count = (
        _decode_array(record, "term_counts", np.int64, len(keys)),
        int(record["document_count"]),
    )
    if not len(counts) or not 0 < counts.min() <= counts.max() <= document_count < 2**53:
        raise ValueError("invalid term_counts")
    if keys[-1] >= word_count:
        raise ValueError("invalid term_keys")
    return Classifier(
        TermFrequencies(document_count, keys, counts),
        _decode_array(record, "vector_means", np.float64, dim),
        _decode_array(record, "weights", np.float64, VECTOR_START + dim + len(keys)),
        fingerprints,
        _decode_array(record, "held_out_log_odds", np.float64, len(fingerprints)),
    )


def _check_model(path: Path, description: Record, model: Embedding | None, role: str, hint: str) -> None:
    if model is None or model.digest != description["digest"]:
        expected = f"{description['name']!s:.100} (hash {description['digest']:.12})"
        actual = "none is given" if model is None else f"this one has the hash {model.digest:.12}"
        raise InputFileError(f"{path} was learned with the {role} {expected}, and {actual}", hint)


def read_set_file(
    path: Path, context: SetContext, encoder: Embedding | None, lookup_list: ListLookup
) -> SetTree:
    """Raises `InputFileError` unless `path` is a valid file for the model of `context` and for `encoder`."""
    nodes: dict[int, SetTree] = {}

    def decode_node(record: Record) -> SetTree:
        operands = [nodes[index] for index in record["operands"]]
        if record["type"] == "list":
            if not isinstance(record["words"], list) or set(map(type, record["words"])) - {str}:
                raise ValueError("invalid words")
            return WordSequence(tuple(record["words"]), bool(record["typed"]))
        if record["type"] != "learned":
            operation: SetTree = _OPERATIONS[record["type"]](*operands)
            return operation
        [seed], node_encoder = operands, None
        if record["encoder"] is not None:
            _check_model(path, record["encoder"], encoder, "encoder", "load it, and name it in encoder=")
            node_encoder = encoder
        if record["tokenize"] not in (None, *get_args(TokenizerName)):
            raise ValueError("invalid tokenize")
        settings = FeatureSettings(
            seed, lookup_list, node_encoder, record["tokenize"], bool(record["negation"])
        )
        classifier = _decode_classifier(
            record, len(context.model), context.model.dim + (node_encoder.dim if node_encoder else 0)
        )
        leaf = LearnedSet(
            tuple(expressions.collect_seed_words(seed)), settings=settings, classifier=classifier
        )
        return expressions.Pinned(leaf, context, by_name=False)

    try:
        with open_text(path) as file:
            content = json.load(file)
        if content["format"] != _FORMAT:
            raise ValueError("invalid format")
        if content["version"] != _VERSION:
            message = (
                f"{path} has format version {content['version']!r:.20}, and only {_VERSION} is supported"
            )
            raise InputFileError(message, "upgrade qlsets")
        _check_model(path, content["model"], context.model, "model", "select that model with use or @")
        for index, record in enumerate(content["nodes"]):
            nodes[index] = decode_node(record)
        return nodes[len(nodes) - 1]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        hint = 'write one with: save learn(...) to "name.qlset"; a .qls script is read with import'
        raise InputFileError(f"{path} is not a valid .qlset file: {cause}", hint) from error
