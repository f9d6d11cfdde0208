"""The data of a plot, shared by the image and terminal renderers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from qlsets.analysis.plots.axis import Axis
from qlsets.analysis.plots.estimates import Estimates, Legend
from qlsets.core.errors import format_count
from qlsets.io.writing import ExistingPolicy, may_write, write_atomically
from qlsets.tables.table import Table
lazy from qlsets.analysis.plots import images


class Plot(ABC):
    # None gives an image a title that is derived from its axes, and the terminal none.
    title: str | None

    @abstractmethod
    def table(self) -> Table:
        """Return the plotted values."""

    @abstractmethod
    def image(self, format: str) -> bytes:
        """Render the plot in `format`: `png`, `svg` or `pdf`.

        Raises:
            QlsError: If `format` is unsupported, or the `plot` extra is not installed.
        """

    def save(self, path: str | Path, existing: ExistingPolicy = "error") -> None:
        """Write the plot as an image.

        Args:
            path: The output file, whose extension selects the format.
            existing: What to do if `path` exists: `error`, `keep` or `replace`.

        Raises:
            QlsError: If `image` fails, `path` cannot be written, or it exists and `existing` is `error`.
        """
        output_path = Path(path).expanduser()
        if may_write(output_path, existing):
            image = self.image(output_path.suffix[1:].lower())
            with write_atomically(output_path, existing) as file:
                file.write(image)


class WordPlot(Plot):
    """A scatter plot of `words`. `list_names` has the name of each word's list, if there are several."""

    def __init__(
        self,
        words: tuple[str, ...],
        x: Axis,
        y: Axis,
        title: str | None = None,
        list_names: Sequence[str] = (),
    ) -> None:
        self.words, self.x, self.y, self.title, self.list_names = words, x, y, title, list_names
        self.legend = Legend.from_labels("", list_names or [""] * len(words))

    def table(self) -> Table:
        list_column = {"list": self.list_names} if self.list_names else {}
        return Table.from_columns(word=self.words, **list_column, x=self.x.values, y=self.y.values)

    def image(self, format: str) -> bytes:
        return images.render_words_image(self.words, self.x, self.y, self.legend, self.title, format)

    def __repr__(self) -> str:
        return f"<Plot: {len(self.words):,} words by {self.x.label} and {self.y.label}>"


class EstimatesPlot(Plot):
    """The means of a `summary`, or the results of `difference`, with their confidence intervals."""

    def __init__(self, table: Table, title: str | None = None) -> None:
        self._table, self.title, self.estimates = table, title, Estimates(table)

    def table(self) -> Table:
        return self._table

    def image(self, format: str) -> bytes:
        return images.render_estimates_image(self.estimates, self.title, format)

    def __repr__(self) -> str:
        return f"<Plot: {self.estimates.axis.title} in {format_count(len(self._table), 'group')}>"
