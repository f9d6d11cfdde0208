"""Means by group, their correction by labels, differences between two groups, and agreement with labels."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
lazy import polars as pl

from qlsets.analysis import prediction_powered, statistics
from qlsets.analysis.agreement import (
    CLASSIFICATION_METRICS,
    CORRELATION_METRICS,
    RANKING_METRICS,
    measure_agreement,
)
from qlsets.analysis.prediction_powered import MIN_LABEL_COUNT
from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError, emit_warning, format_count, format_list
from qlsets.core.threads import get_core_count, run_parallel
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.columns import Column, Series, align_columns
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import Labelled
from qlsets.tables.cell_values import format_cell_text
from qlsets.tables.inference import normalize_labels
from qlsets.tables.table import Table, deduplicate_names

Period = Literal["year", "month", "day"]
_PERIODS = {"year": ("1y", "%Y"), "month": ("1mo", "%Y-%m"), "day": ("1d", "%Y-%m-%d")}
_MIN_PARALLEL_ROW_COUNT = 100_000


def _get_key_columns(by: Column | Table | None) -> list[Column]:
    if isinstance(by, Table):
        return [Column(by, name) for name in by.columns]
    return [] if by is None else [by]


def _get_measure_names(measures: Sequence[Labelled[Series]]) -> list[str]:
    """A column that was bound to a name takes that name, as in `table`."""
    return deduplicate_names(
        label if label.isidentifier() and label != "_" else column.name for label, column in measures
    )


def _convert_measure(column: Column) -> Floats:
    try:
        return column.to_numbers()
    except QlsError as error:
        error.hint = "; ".join(filter(None, (error.hint, "to group by a column, write by= before it")))
        raise


def _warn_of_spelling_variants(key: pl.Series) -> None:
    if key.dtype != pl.String:
        return
    names = key.drop_nulls().unique(maintain_order=True)
    folded_names = normalize_labels(names).str.to_lowercase().str.strip_chars_end(".")
    if variants := names.filter(folded_names.is_duplicated()).to_list():
        differences = "letter case, outer spaces, the encoding of accents or a final period"
        emit_warning(f"separate groups differ only in {differences}: {format_list(variants)}")


def _aggregate_groups(keys: Sequence[pl.Series], frame: pl.DataFrame, *aggregates: pl.Expr) -> pl.DataFrame:
    """Return a row for each combination of `keys`, named key_0 and so on, ascending with nulls last."""
    if not keys:
        return frame.select(aggregates)
    named_keys = {f"key_{index}": key for index, key in enumerate(keys)}
    groups = frame.lazy().with_columns(**named_keys).group_by(*named_keys).agg(aggregates)
    # The streaming engine is faster, but its order of summation varies between runs.
    result = groups.collect(engine="in-memory").sort(*named_keys, nulls_last=True)
    for name in named_keys:
        _warn_of_spelling_variants(result[name])
    return result


def _compute_moments(keys: Sequence[pl.Series], measures: Sequence[Floats]) -> list[pl.DataFrame]:
    """Return, for each of `measures`, the `keys` and the n, mean and sd of each group."""
    frame = pl.DataFrame({str(index): values for index, values in enumerate(measures)}, nan_to_null=True)
    aggregates = [
        getattr(pl.col(name), function)().alias(f"{function}_{name}")
        for name in frame.columns
        for function in ("count", "mean", "std")
    ]
    groups = _aggregate_groups(keys, frame, *aggregates)
    return [
        groups.select(
            *groups.columns[: len(keys)],
            n=pl.col(f"count_{name}").cast(pl.Int64),
            mean=f"mean_{name}",
            sd=f"std_{name}",
        )
        for name in frame.columns
    ]


def _add_t_interval(moments: pl.DataFrame) -> pl.DataFrame:
    sizes, indices = np.unique(moments["n"].to_numpy(), return_inverse=True)
    factors = (statistics.compute_t_quantile(sizes - 1.0) / np.sqrt(sizes.clip(1)))[indices]
    margin = pl.col("sd") * pl.Series(factors, nan_to_null=True)
    return moments.with_columns(low=pl.col("mean") - margin, high=pl.col("mean") + margin)


def _read_random_labels(labels: Column) -> Floats:
    """Return NaN for an unlabelled row, and for one that `:review` did not draw at random."""
    if labels.content_type == "text":
        raise labels.build_type_error("truth values")
    values = labels.to_numbers()
    if "sampling" not in map(str.casefold, labels.table.columns):
        return values
    sampling = labels.table.get_column("sampling").series.cast(pl.String)
    if not sampling.is_in(["random", "uncertainty"]).any():
        return values
    return np.where(sampling.eq_missing("random").to_numpy(), values, np.nan)


def _estimate_label_means(
    keys: Sequence[pl.Series], measures: dict[str, Floats], label_column: Column
) -> list[pl.DataFrame]:
    """Return, for each of `measures`, the `keys` and each group's prediction-powered mean of the labels."""
    labels = _read_random_labels(label_column)
    if label_column.is_computed and len(labels) and not np.isnan(labels).any():
        emit_warning(f"{label_column.name} has no empty cell, so every row counts as labelled")
    frame = pl.DataFrame({"label": labels}, nan_to_null=True).with_row_index("rows")
    counts = pl.len().cast(pl.Int64).alias("n"), pl.col("label").count().cast(pl.Int64).alias("labelled")
    groups = _aggregate_groups(keys, frame, *counts, pl.col("rows").sort().implode())
    has_enough = groups["labelled"] >= MIN_LABEL_COUNT
    if not has_enough.any():
        actual = f"{label_column.name} has {groups['labelled'].to_numpy().max(initial=0)}"
        message = f"a corrected mean needs {MIN_LABEL_COUNT} randomly drawn labels, and {actual}"
        raise QlsError(
            message + " in the group with the most" * bool(keys), "label more rows of sample(T, n)"
        )
    if not has_enough.all():
        rows = groups.filter(~has_enough).select(groups.columns[: len(keys)]).iter_rows()
        names = ["/".join(format_cell_text(cell) or "(empty)" for cell in row) for row in rows]
        message = f"no mean for {format_count(len(names), 'group')} with fewer than {MIN_LABEL_COUNT} labels"
        emit_warning(f"{message}: {format_list(names)}")
    group_rows = [rows.to_numpy() for rows in groups["rows"].filter(has_enough)]
    is_binary, results = bool(np.isin(labels[~np.isnan(labels)], (0, 1)).all()), []
    for name, predictions in measures.items():
        samples = [(predictions[rows], labels[rows]) for rows in group_rows]
        prediction_powered.check_random_sample(samples, name)
        estimates = np.full((len(groups), 3), np.nan)
        estimates[has_enough.to_numpy()] = [
            prediction_powered.estimate_label_mean(*sample, is_binary) for sample in samples
        ]
        columns = pl.DataFrame(estimates, ["mean", "low", "high"], orient="row").fill_nan(None)
        results.append(groups.drop("rows").hstack(columns))
    return results


def _truncate_dates(columns: Sequence[Column], per: str | None) -> tuple[list[str], list[pl.Series]]:
    """Return the names and values of the keys, with each column of dates replaced by its period `per`."""
    names, keys = [column.name for column in columns], [column.to_series() for column in columns]
    if per:
        indices = [i for i, column in enumerate(columns) if column.content_type in ("dates", "nothing")]
        if not columns:
            raise QlsError("per needs a column of dates", f"write by=T.date, per={per}")
        if not indices:
            raise columns[0].build_type_error("dates")
        interval, date_format = _PERIODS[per]
        for index in indices:
            starts = keys[index].cast(pl.Date).dt.truncate(interval)
            # Formatting is slow, so each distinct period is formatted once.
            periods = starts.drop_nulls().unique()
            texts = periods.dt.strftime(date_format)
            names[index], keys[index] = per, starts.replace_strict(periods, texts, return_dtype=pl.String)
    return names, keys


@builtin("summary(angles(Color, Fruit).angle, by=angles(Color, Fruit).shared)")
def summary(
    _: Context,
    *x: Labelled[Series],
    by: Series | Table | None = None,
    per: Period | None = None,
    labels: Labelled[Series] = None,  # type: ignore[assignment]  # the registry needs Labelled outermost
) -> Table:
    """Each column's mean with its 95% interval, for each group of `by`. `per` groups dates by their period.
    With `labels` for a random sample of the rows, the mean of the labels, which `x` makes more precise.
    """
    names, key_columns = _get_measure_names(x), _get_key_columns(by)
    columns = align_columns(*(column for _, column in x), *key_columns, *([labels.value] if labels else []))
    if len(columns[0].cells) >= _MIN_PARALLEL_ROW_COUNT:
        # Each column is typed on first use, by single-threaded polars calls that release the GIL.
        run_parallel(columns, lambda _, column: column.to_series(), get_core_count())
    measures = dict(zip(names, map(_convert_measure, columns), strict=False))
    key_names, keys = _truncate_dates(columns[len(x) : len(x) + len(key_columns)], per)
    if not labels:
        frames = list(map(_add_t_interval, _compute_moments(keys, list(measures.values()))))
    else:
        frames = _estimate_label_means(keys, measures, columns[-1])
    frame, statistic_names = frames[0], frames[0].columns[len(keys) :]
    if len(x) > 1:
        group_count, key_names = len(frame), [*key_names, "measure"]
        frame = pl.concat(frames).insert_column(
            len(keys), pl.Series("measure", np.repeat(names, group_count))
        )
        frame = frame[np.arange(len(frame)).reshape(len(x), group_count).T.ravel()]
    key_names = deduplicate_names([*statistic_names, *key_names])[len(statistic_names) :]
    measure_name = _get_measure_names([labels or x[0]])[0] if labels or len(x) == 1 else ""
    return Table([*key_names, *statistic_names], frame.get_columns(), measure_name=measure_name)


@builtin("difference(nearest(cat).cos, by=nearest(cat).cos > mean(nearest(cat).cos))")
def difference(_: Context, *x: Labelled[Series], by: Series) -> Table:
    """The difference between two groups' means, with Welch's 95% interval and p-value, and Cohen's d."""
    names, (*columns, key) = _get_measure_names(x), align_columns(*(column for _, column in x), by)
    rows = []
    for name, moments in zip(
        names, _compute_moments([key.to_series()], list(map(_convert_measure, columns))), strict=True
    ):
        moments = moments.drop_nulls("key_0").reverse()
        groups = list(map(format_cell_text, moments["key_0"]))
        if len(groups) != 2:
            actual = f"{by.name} has {len(groups):,}" + f": {format_list(groups[::-1])}" * bool(groups)
            hint = "select two with find, or give a condition as by=" if groups[2:] else None
            raise QlsError(f"difference needs 2 groups, and {actual}", hint)
        n, mean, sd = (moments[statistic].to_numpy() for statistic in ("n", "mean", "sd"))
        if n.min() < 2:
            actual = f"{name} has {n.min()} where {by.name} is {groups[n.argmin()]}"
            raise QlsError(f"difference needs 2 values in each group, and {actual}")
        comparison = statistics.compare_means(n.astype(float), mean, sd)
        rows.append({"measure": name, "key": " - ".join(groups), "n_1": n[0], "n_2": n[1], **comparison})
    frame = pl.DataFrame(rows).fill_nan(None).drop(["measure"] * (len(x) == 1))
    other_names = [name for name in frame.columns if name != "key"]
    key_name = deduplicate_names([*other_names, by.name])[-1]
    column_names = [key_name if name == "key" else name for name in frame.columns]
    return Table(column_names, frame.get_columns(), measure_name=names[0] if len(x) == 1 else "")


@builtin('agreement(nearest(cat).cos, nearest(cat).word == "kitten")')
def agreement(_: Context, x: Series, labels: Series) -> Table:
    """How well scores or truth values agree with labels, by the standard metrics with 95% intervals."""
    x_column, label_column = align_columns(x, labels)
    pairs = np.stack([x_column.to_numbers(), _read_random_labels(label_column)])
    scores, targets = pairs[:, ~np.isnan(pairs).any(axis=0)]
    if not len(scores):
        raise QlsError(f"no row has both a value in {x.name} and a randomly drawn label in {labels.name}")
    has_two_classes = np.array_equal(np.unique(targets), (0, 1))
    if labels.content_type == "truth values" and not has_two_classes:
        message = f"{labels.name} is {str(bool(targets[0])).lower()} in every row"
        raise QlsError(message, "agreement needs both true and false rows")
    if has_two_classes and x.content_type == "truth values":
        metrics = CLASSIFICATION_METRICS
    else:
        metrics = RANKING_METRICS if has_two_classes else {}
        metrics = metrics | CORRELATION_METRICS if labels.content_type == "numbers" else metrics
    results = measure_agreement(scores, targets, metrics)
    cells = [None if np.isnan(value) else value for value in results.values()]
    return Table.from_rows(["n", "skipped", *results], [(len(scores), pairs.shape[1] - len(scores), *cells)])
