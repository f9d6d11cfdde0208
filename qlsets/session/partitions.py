"""Running `score` or `search` on each partition of a Dask DataFrame.

A document's score depends on no other document, so the partitions are independent.
"""

import pickle
import threading
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from qlsets.core.errors import QlsError
from qlsets.language.syntax import ast
from qlsets.language.syntax.parser import iter_tokens


def _get_function_name(expression: ast.Expression | None, docs_name: str) -> str:
    """Return `score` or `search` if `expression` calls it on `docs_name`, which it uses nowhere else."""
    call = expression
    while isinstance(call, ast.Group | ast.ModelQualifier):
        call = call.operand if isinstance(call, ast.Group) else call.expression
    match call:
        case ast.Call(function=ast.Name(text="score" | "search"), arguments=(ast.Name() as docs, *_)):
            text = call.span.text
            use_count = sum(text[token.start : token.end] == docs_name for token in iter_tokens(text))
            if docs.text == docs_name and use_count == 1:
                return call.function.text
    hint = (
        f"evaluate score({docs_name}, ...) or search({docs_name}, ...) alone, or pass {docs_name}.compute()"
    )
    raise QlsError(
        f"{docs_name} is a Dask collection, which can only be the documents of score or search", hint
    )


@lru_cache(maxsize=64)
def _load_query(payload: bytes, _thread_id: int) -> Any:
    """Each thread gets its own copy of the session, and reuses its sets for the next partition."""
    return pickle.loads(payload)


def _run_partition(partition: Any, payload: bytes) -> Any:
    """Return the query's result, indexed by the rows' positions in `partition`."""
    query, docs_name, bindings = _load_query(payload, threading.get_ident())
    return query(**bindings, **{docs_name: partition.reset_index(drop=True)}).to_pandas()


def _drop_row_counter(columns: Any, partition: Any) -> list[str]:
    """Documents with no other column get a `row` number, which would start again in each partition."""
    return [name for name in columns if name != "row" or "row" in partition.columns]


def _score_partition(partition: Any, payload: bytes) -> Any:
    scores = _run_partition(partition, payload).set_axis(partition.index)
    # The dtypes must be the same in every partition, including an empty one.
    scores = scores.astype({name: "str" for name, dtype in scores.dtypes.items() if dtype.kind == "O"})
    input_columns = {name: partition[name].array for name in partition.columns if name in scores}
    return scores[_drop_row_counter(scores.columns, partition)].assign(**input_columns)


def _select_top_rows(partition: Any, payload: bytes) -> Any:
    return partition.iloc[sorted(_run_partition(partition, payload).index)]


def run_on_partitions(
    query: Callable[..., Any], expression: ast.Expression | None, docs_name: str, bindings: Mapping[str, Any]
) -> Any:
    """Return a lazy Dask DataFrame for `score`, and a `Table` of the best rows for `search`.

    Args:
        query: The compiled `expression`. It is pickled now, so later changes to its session have no effect.
        expression: None if the code is not a single expression.
        docs_name: The binding that is a Dask DataFrame, or a Series of texts.
        bindings: All the bindings.

    Raises:
        QlsError: If `expression` is not a call of `score` or `search` on `docs_name`.
    """
    function_name = _get_function_name(expression, docs_name)
    other_bindings = dict(bindings)
    docs = other_bindings.pop(docs_name)
    docs = docs.to_frame("text") if docs.ndim == 1 else docs
    payload = pickle.dumps((query, docs_name, other_bindings))
    if function_name == "score":
        # An empty partition gives the result's dtypes, and raises the query's errors before any task runs.
        return docs.map_partitions(_score_partition, payload, meta=_score_partition(docs._meta, payload))
    candidates = docs.map_partitions(_select_top_rows, payload, meta=docs._meta).compute()
    table = query(**other_bindings, **{docs_name: candidates})
    return table.select_columns(_drop_row_counter(table.columns, candidates))
