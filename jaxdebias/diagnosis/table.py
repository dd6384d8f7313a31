"""One answer of a diagnosis, in each of its forms."""

import dataclasses
from typing import TYPE_CHECKING, Any, TypeAlias

from jaxdebias.display import page
from jaxdebias.display.escaping import markdown_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row: TypeAlias = dict[str, Any]
SHOWN = 20
"""Rows on a terminal. A page shows half as many, and folds the rest away."""
_IN_A_NOTEBOOK = 100


@dataclasses.dataclass(frozen=True, repr=False)
class Table:
    """It prints as Markdown, and shows as a table in a notebook."""

    name: str
    question: str
    note: str
    """How to read it or, if it has no rows, what it needs."""
    rows: list[Row]
    systems: tuple[str, ...] = ()
    """All of them, in the order that gives each its colour."""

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

        return drawing.draw(self, ax)

    def __str__(self) -> str:
        table = [markdown_table(self._cells(self.rows[:SHOWN]))] if self.rows else []
        return "\n\n".join([self.question, *table, self._note(SHOWN)])

    def __repr__(self) -> str:
        return f"<Table {self.name!r} of {len(self.rows):,} rows>"

    def _repr_html_(self) -> str:
        return page.fragment(*self._sections(is_whole=False))

    def _sections(self, *, is_whole: bool) -> list[page.Html]:
        rows = self.rows if is_whole else self.rows[:_IN_A_NOTEBOOK]
        sections = [page.heading(self.question), page.paragraph(self._note(len(rows)))]
        first, rest = rows[: SHOWN // 2], rows[SHOWN // 2 :]
        sections += [self._as_html(first)] if first else []
        return sections + (
            [page.folded(f"{len(rest):,} more", self._as_html(rest))] if rest else []
        )

    def _as_html(self, rows: list[Row]) -> page.Html:
        header, *cells = self._cells(rows)
        return page.table(header, cells)

    def _note(self, most: int) -> str:
        cut = f" These are the first {most} of {len(self.rows):,} rows."
        return self.note + cut if len(self.rows) > most else self.note

    def _cells(self, rows: list[Row]) -> list[list[str]]:
        """The header and these rows. Columns with nothing to show are left out."""
        keys = [key for key in rows[0] if any(_cell(row[key]) for row in rows)]
        header = [k.replace("_", " ").capitalize() for k in keys]
        header = [name.replace("Bleu", "BLEU").replace("Chrf", "chrF") for name in header]
        return [header, *([_cell(row[key]) for key in keys] for row in rows)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "" if value is None or isinstance(value, dict) else str(value)
