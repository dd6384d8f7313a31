"""One table of a diagnosis, as records, Markdown, HTML and a chart."""

import dataclasses
import io
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from jaxdebias.display import page
from jaxdebias.display.tables import markdown_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row: TypeAlias = dict[str, Any]
_IN_A_TERMINAL, _IN_A_NOTEBOOK, _UNFOLDED = 20, 100, 10
"""How many rows are shown. A page holds them all, and folds away all but the first few."""


class Chart(NamedTuple):
    """The arguments for the function of `display/charts.py` that `kind` names."""

    kind: Literal["bars", "curves", "histograms"]
    x_label: str
    y_label: str
    series: Mapping[str, Any]
    """The data of every system, even if empty, so that each has one colour in all charts."""


@dataclasses.dataclass(frozen=True, repr=False)
class Table:
    """The answer to one question. It prints as Markdown, and shows as a table in a notebook."""

    question: str
    note: str
    """How to read the table or, if it has no rows, what it needs."""
    rows: list[Row]
    chart: Chart

    def records(self) -> list[Row]:
        """Give the rows, as for `pandas.DataFrame(table.records())`.

        Returns:
            One dict for each row.
        """
        return [dict(row) for row in self.rows]

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the table. It needs the `plots` extra.

        Args:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        from matplotlib.colors import to_hex

        from jaxdebias.display import charts

        kind, x_label, y_label, series = self.chart
        ax = charts.labelled_axes(ax, x_label, y_label)
        ax.tick_params("x", labelsize="small")
        if colours := [to_hex(f"C{n}") for n, data in enumerate(series.values()) if data]:
            ax.set_prop_cycle(color=colours)
        return getattr(charts, kind)(ax, {name: data for name, data in series.items() if data})

    def __str__(self) -> str:
        table = [markdown_table(self._cells(self.rows[:_IN_A_TERMINAL]))] if self.rows else []
        return "\n\n".join([self.question, *table, self._note(_IN_A_TERMINAL)])

    def __repr__(self) -> str:
        return f"<Table {self.question!r} of {len(self.rows):,} rows>"

    def _repr_html_(self) -> str:
        return page.fragment(*self.sections(all_rows=False, with_chart=False))

    def sections(self, *, all_rows: bool, with_chart: bool) -> list[page.Html]:
        rows = self.rows if all_rows else self.rows[:_IN_A_NOTEBOOK]
        sections = [page.heading(self.question), page.paragraph(self._note(len(rows)))]
        if rows and with_chart and find_spec("matplotlib"):
            sections.append(page.image(self._as_png(), self.question))
        if rows:
            sections.append(self._as_html(rows[:_UNFOLDED]))
        if rest := rows[_UNFOLDED:]:
            sections.append(page.folded(f"{len(rest):,} more", self._as_html(rest)))
        return sections

    def _as_png(self) -> bytes:
        from matplotlib.figure import Figure  # Unlike pyplot's, it never shows up on its own.

        figure, file = Figure(figsize=(5.2, 3), layout="constrained"), io.BytesIO()
        self.plot(ax=figure.subplots())
        figure.savefig(file, format="png", dpi=130)
        return file.getvalue()

    def _as_html(self, rows: list[Row]) -> page.Html:
        header, *cells = self._cells(rows)
        return page.table(header, cells)

    def _note(self, most: int) -> str:
        cut = f" These are the first {most} of {len(self.rows):,} rows."
        return self.note + cut if len(self.rows) > most else self.note

    def _cells(self, rows: list[Row]) -> list[list[str]]:
        """Return the header and these rows as text, without the columns that would be blank."""
        keys = [key for key in rows[0] if any(_cell(row[key]) for row in rows)]
        header = [k.replace("_", " ").capitalize() for k in keys]
        header = [name.replace("Bleu", "BLEU").replace("Chrf", "chrF") for name in header]
        return [header, *([_cell(row[key]) for key in keys] for row in rows)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "" if value is None or isinstance(value, dict) else str(value)
