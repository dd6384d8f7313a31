"""One answer of a diagnosis, in each of its forms."""

import dataclasses
from typing import TYPE_CHECKING, Any, TypeAlias

from jaxdebias.text import page
from jaxdebias.text.display import markdown_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row: TypeAlias = dict[str, Any]
SHOWN = 20
"""Rows, on a terminal and in a notebook."""


@dataclasses.dataclass(frozen=True, repr=False)
class Table:
    """It prints as Markdown, and shows as a table in a notebook."""

    name: str
    question: str
    note: str
    """How to read it or, if it has no rows, what it needs."""
    rows: list[Row]

    def records(self) -> list[Row]:
        """Give the rows, as for `pandas.DataFrame(table.records())`.

        Returns:
            One dict for each.
        """
        return [dict(row) for row in self.rows]

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the table. It needs the `plots` extra.

        Args:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        from jaxdebias.diagnosis import drawing

        return drawing.draw(self.name, self.rows, ax)

    def __str__(self) -> str:
        cells = self._cells(SHOWN)
        table = [markdown_table(cells)] if cells else []
        return "\n\n".join([self.question, *table, self._note(SHOWN)])

    def __repr__(self) -> str:
        return f"<Table {self.name!r} of {len(self.rows):,} rows>"

    def _repr_html_(self) -> str:
        return page.fragment(*self._sections(SHOWN))

    def _sections(self, most: int | None) -> list[page.Html]:
        cells = self._cells(most)
        table = [page.table(cells[0], cells[1:])] if cells else []
        return [page.heading(self.question), page.paragraph(self._note(most)), *table]

    def _note(self, most: int | None) -> str:
        is_cut = most is not None and len(self.rows) > most
        return self.note + f" These are the first and last of {len(self.rows):,} rows." * is_cut

    def _cells(self, most: int | None) -> list[list[str]]:
        """The header, and the rows from both ends. Columns with nothing to show are left out."""
        rows = self.rows
        if most is not None and len(rows) > most:
            rows = [*rows[: most // 2], *rows[-most // 2 :]]
        keys = [k for k in next(iter(rows), ()) if any(_cell(row[k]) for row in rows)]
        header = [k.replace("_", " ").capitalize() for k in keys]
        header = [name.replace("Bleu", "BLEU").replace("Chrf", "chrF") for name in header]
        return [header, *([_cell(row[key]) for key in keys] for row in rows)] if rows else []


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "" if value is None or isinstance(value, dict) else str(value)
