"""`plot`: words positioned by two sets or vectors or by their principal components, and estimates."""

import numpy as np

from qlsets.analysis.plots.axis import Axis
from qlsets.analysis.plots.plot import EstimatesPlot, Plot, WordPlot
from qlsets.core.arrays import Floats, Ints, normalize_rows
from qlsets.core.errors import QlsError, format_count
from qlsets.embeddings import search
from qlsets.embeddings.whitening import PrincipalComponents
from qlsets.language.builtins.registry import builtin
from qlsets.language.builtins.vectors import normalize_vector
from qlsets.language.runtime.context import Context
from qlsets.language.runtime.values import CellList, Labelled, Vector
from qlsets.sets.evaluation import get_membership
from qlsets.sets.expressions import SetTree, WordList, WordSequence, collect_seed_words
from qlsets.sets.membership import Membership
from qlsets.sets.subspace import get_common_model
from qlsets.tables.cell_values import format_cell_text
from qlsets.tables.table import Table

# The number of words shown at each end of a vector, and in the intersection of two sets.
_WORDS_PER_REGION = 7
# The ranks of the words shown for one set alone. The top ranks alone would all fall in one corner.
_SAMPLED_RANKS = np.array([0, 2, 8, 18, 32, 50, 72])


def _select_representatives(x: Floats, y: Floats, x_is_set: bool, y_is_set: bool) -> Ints:
    """Return the indices of words at both ends of a vector, in only one set, and in both sets."""
    regions = [search.select_top(np.minimum(x, y), _WORDS_PER_REGION)] if x_is_set and y_is_set else []
    for values, other_values, is_set in ((x, y, x_is_set), (y, x, y_is_set)):
        if is_set:
            ranking = search.select_top(np.minimum(values, 1 - other_values), _SAMPLED_RANKS[-1] + 1)
            regions.append(ranking[_SAMPLED_RANKS[len(ranking) > _SAMPLED_RANKS]])
        else:
            regions += [search.select_top(sign * values, _WORDS_PER_REGION) for sign in (1, -1)]
    return np.concatenate(regions)


def _compute_coordinates(axis: Membership | Vector, vectors: Floats, rows: Ints) -> Floats:
    if not isinstance(axis, Vector):
        return axis.compute_vector_degrees(vectors, rows)
    if len(axis.array) != vectors.shape[1]:
        raise QlsError(f"this vector has {len(axis.array)} dimensions, and the model {vectors.shape[1]}")
    return normalize_rows(vectors.astype(np.float64)) @ normalize_vector(axis)


@builtin("plot(Color, Fruit)")
def plot(
    context: Context,
    A: Labelled[SetTree | Vector],
    B: Labelled[SetTree | Vector],
    words: WordList | None = None,
    *,
    title: str | None = None,
) -> Plot:
    """Words plotted by their membership in two sets or cosines with two vectors: `words`, or the best."""
    operands = A.value, B.value
    axes = [value if isinstance(value, Vector) else get_membership(context, value) for value in operands]
    context = context.for_model(get_common_model(*axes))
    if words is None:
        # Seed words would fall on the edges, and rare words are uninformative.
        model, seed_words = context.model, list[str]()
        for value in operands:
            seed_words += value.words if isinstance(value, Vector) else collect_seed_words(value)
        rows = np.setdiff1d(model.frequent_rows, context.find_rows(seed_words))
        rows = rows if len(rows) else model.frequent_rows
        x, y = (_compute_coordinates(axis, model.vectors(rows), rows) for axis in axes)
        rows = rows[_select_representatives(x, y, *(not isinstance(axis, Vector) for axis in axes))]
        words = WordSequence(tuple(dict.fromkeys(model.words[row] for row in rows.tolist())))
    tokens = context.lookup_list(words)
    # A text may repeat a word, which is plotted once.
    word_indices = {word: index for index, word in enumerate(tokens.words)}
    if not word_indices:
        raise QlsError("there are no words to plot")
    indices = list(word_indices.values())
    x_axis, y_axis = (
        Axis.from_values(
            label,
            "cosine with" if isinstance(axis, Vector) else "membership in",
            _compute_coordinates(axis, tokens.vectors[indices], tokens.rows[indices]),
        )
        for label, axis in zip((A.label, B.label), axes, strict=True)
    )
    return WordPlot(tuple(word_indices), x_axis, y_axis, title)


def _plot_components(context: Context, lists: list[Labelled[WordList]], title: str | None) -> Plot:
    """Plot each word once. The words that several lists share form a series of their own."""
    vectors: dict[str, Floats] = {}
    list_names: dict[str, dict[str, None]] = {}
    for label, words in lists:
        tokens = context.lookup_list(words)
        for word, vector in zip(tokens.words, tokens.vectors, strict=True):
            vectors.setdefault(word, vector)
            list_names.setdefault(word, {})[" ".join(label.split())] = None
    if len(vectors) < 2 or context.model.dim < 2:
        actual = f"{format_count(len(vectors), 'word')} of dimension {context.model.dim}"
        raise QlsError(f"principal components need at least 2 distinct words of dimension 2, not {actual}")
    unit_vectors = normalize_rows(np.array(list(vectors.values()), np.float64))
    components, axes = PrincipalComponents.from_vectors(unit_vectors), []
    for index in (0, 1):
        # Rounding removes the noise along a component that has no variance.
        values = ((unit_vectors - components.mean) @ components.axes[index]).round(12)
        # An eigenvector's sign is arbitrary: put the first word on the negative side.
        values = (-values if values[0] > 0 else values) + 0.0
        fraction = components.variances[index] / (components.variances.sum() or 1)
        axes.append(Axis.from_values(f"PC{index + 1} ({fraction:.0%} of variance)", "", values))
    series_names = [" & ".join(names) for names in list_names.values()] if len(lists) > 1 else []
    return WordPlot(tuple(vectors), axes[0], axes[1], title, series_names)


@builtin("plot(Color)", name="plot")
def plot_list(context: Context, list_: WordList, *, title: str | None = None) -> Plot:
    """The words of a list, on their first two principal components."""
    return _plot_components(context, [Labelled("", list_)], title)


@builtin("plot(Color, Fruit, Money)", name="plot")
def plot_lists(
    context: Context,
    A: Labelled[WordList],
    B: Labelled[WordList],
    *C: Labelled[WordList],
    title: str | None = None,
) -> Plot:
    """The words of three or more lists, on their first two principal components and coloured by list."""
    return _plot_components(context, [A, B, *C], title)


@builtin("plot(summary(angles(Color, Fruit).angle, by=angles(Color, Fruit).shared))", name="plot")
def plot_table(context: Context, summary: Table, *, title: str | None = None) -> Plot:
    """The result of `summary` or `difference`, with its intervals. A second key gives the series."""
    if "word" in summary.columns and "low" not in summary.columns:
        return plot_list(context, CellList.from_cells(map(format_cell_text, summary["word"])), title=title)
    return EstimatesPlot(summary, title)
