"""Build all tables of a diagnosis, and put them on one page."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from jaxdebias.diagnosis.changes import change_table
from jaxdebias.diagnosis.errors import error_tables
from jaxdebias.diagnosis.fits import fit_table
from jaxdebias.diagnosis.lengths import length_table
from jaxdebias.diagnosis.losses import find_losses, loss_table
from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.summary import score_table
from jaxdebias.diagnosis.table import Row, Table
from jaxdebias.display import page
from jaxdebias.errors import JaxdebiasError
from jaxdebias.evaluation.metrics import Metrics, References
from jaxdebias.evaluation.report import Output, read_systems
from jaxdebias.files.reading import FilePath
from jaxdebias.files.writing import open_output
from jaxdebias.scoring.method import MethodLike

if TYPE_CHECKING:
    from jaxdebias.translate.translator import Translator


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Each table has `records()` and `plot()`.

    Attributes:
        scores: Each system's BLEU, chrF, length ratio and faults, under the conclusion.
        losses: The quality that each kind of fault costs each system.
        errors: For each system, its search errors and its model errors, and what they cost.
        verdicts: The same for each line.
        lengths: Quality and length ratio, by the source's length.
        changes: The lines on which a system differs from the first, side by side.
        fits: The regressor's fit to each n-best list.
    """

    errors: Table
    verdicts: Table
    lengths: Table
    changes: Table
    fits: Table
    scores: Table
    losses: Table

    @property
    def conclusion(self) -> str:
        """Two or three sentences: which system is best, which loses most, and why."""
        return self.scores.note

    def records(self) -> list[Row]:
        """Flatten all tables.

        Returns:
            The rows of each, with its name as `table`.
        """
        return [{"table": name} | row for name, table in vars(self).items() for row in table.rows]

    def save(self, path: FilePath) -> None:
        """Write one self-contained HTML page, atomically.

        Args:
            path: The file. With the `plots` extra, the page has plots too.

        Raises:
            JaxdebiasError: If the file cannot be written.
        """
        with open_output(path) as file:
            file.write(page.document("Diagnosis", *self._sections(all_rows=True)).encode())

    def __str__(self) -> str:
        return "\n\n".join(map(str, self._shown))

    def _repr_html_(self) -> str:
        return page.fragment(*self._sections(all_rows=False))

    @property
    def _shown(self) -> list[Table]:
        return [self.scores, self.losses, self.errors, self.changes, self.lengths, self.fits]

    def _sections(self, *, all_rows: bool) -> Iterator[page.Html]:
        for table in self._shown:
            yield from table.sections(all_rows=all_rows, with_chart=table is not self.scores)


def diagnose(
    systems: Output | Mapping[str, Output],
    references: References | None = None,
    *,
    sources: Sequence[str] | None = None,
    translator: "Translator | None" = None,
    method: MethodLike = "s-hsr",
    target_lang: str | None = None,
    tokenize: str | None = None,
) -> Diagnosis:
    """Explain where one system, or several by name, lose quality, and how they differ.

    Args:
        systems: Output lines, or an `NBest`. The lists' log-probabilities must be one model's.
        references: One text for each line, or several such lists.
        sources: An `NBest` may bring its own.
        translator: The model. It scores texts to tell search errors from model errors.
        method: The `s-hsr` or `c-hsr` whose fits are shown.
        target_lang: Chooses BLEU's tokenizer. By default, the script of the references does.
        tokenize: One of sacreBLEU's tokenizers, in place of that choice.

    Returns:
        Seven tables. One that cannot be made from what was given is empty, and says what it needs.

    Raises:
        JaxdebiasError: If the line counts differ.
    """
    outputs, lists, sources = read_systems(systems, sources)
    if not (lines := len(next(iter(outputs.values()), ()))):
        raise JaxdebiasError("there is nothing to diagnose: the outputs are empty")
    metrics = None
    if references is not None:
        metrics = Metrics(references, lines=lines, target_lang=target_lang, tokenize=tokenize)
    study = Study(outputs, lists, None if sources is None else list(sources), metrics)
    fits, by_line = fit_table(study, method), find_losses(study)
    errors, verdicts = error_tables(study, by_line, translator)
    lengths, changes, losses = length_table(study), change_table(study), loss_table(study, by_line)
    scores = score_table(study, losses, errors)
    return Diagnosis(errors, verdicts, lengths, changes, fits, scores, losses)
