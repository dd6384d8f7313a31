"""Score systems on a test set, and compare them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from jaxdebias.display import page
from jaxdebias.display.tables import latex_table, markdown_table
from jaxdebias.errors import JaxdebiasError, check_aligned, check_count, unknown_name
from jaxdebias.evaluation.bootstrap import Score, bootstrap_seed, tested_scores
from jaxdebias.evaluation.faults import is_copy, is_loop
from jaxdebias.evaluation.metrics import NAMES, Metrics, References
from jaxdebias.evaluation.objective import Objective, OwnMetric, resolved
from jaxdebias.files.reading import FilePath
from jaxdebias.lists.nbest import NBest
from jaxdebias.text.sentences import join_parts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Output: TypeAlias = Sequence[str] | NBest
Rows: TypeAlias = list[list[str]]

_MEASURES = ("bleu", "chrf", "metric", "length_ratio", "empty", "copied", "looping")
_DIGITS = {"bleu": ".2f", "chrf": ".2f", "metric": ".4f", "length_ratio": ".3f"}


@dataclass(frozen=True)
class SystemReport:
    """One row of a report. `empty`, `copied` and `looping` count lines."""

    name: str
    bleu: Score
    chrf: Score
    length_ratio: float
    empty: int
    copied: int | None
    """It is None if the sources are not known."""
    looping: int
    metric: Score | None = None
    """The mean of the metric that `evaluate` was given."""


@dataclass(frozen=True)
class Report:
    """What `evaluate` found. It prints as a Markdown table, and shows as one in a notebook."""

    systems: tuple[SystemReport, ...]
    lines: int
    signatures: dict[str, str]
    metric: str | None = None
    """The title of the column for the metric that `evaluate` was given."""

    def records(self) -> list[dict[str, Any]]:
        """Flatten the table, as for `pandas.DataFrame(report.records())`.

        Returns:
            One dict for each system. A metric has `bleu`, `bleu_interval` and `bleu_p_value`.
        """
        records = []
        for system in self.systems:
            record = {key: value for key, value in vars(system).items() if key != "metric"}
            for key, s in vars(system).items():
                if isinstance(s, Score):
                    record |= {key: s.value, f"{key}_interval": s.interval}
                    record[f"{key}_p_value"] = s.p_value
            records.append(record)
        return records

    def plot(self, measure: str = "bleu", *, ax: "Axes | None" = None) -> "Axes":
        """Draw each system's score, or in a comparison its curve. It needs the `plots` extra.

        Args:
            measure: `bleu`, `chrf`, `metric`, `length_ratio`, `empty`, `copied` or `looping`.
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        return self._draw(measure, self._titles([measure])[measure], ax)

    def to_latex(self, measures: Sequence[str] | None = None) -> str:
        """Write the table for a paper, with marks for significance, and the signatures.

        Args:
            measures: The columns, named as in `plot`. By default all, or in a comparison only
                `bleu`, `chrf` and `metric`.

        Returns:
            A `table` environment. It needs the package `booktabs`.
        """
        return latex_table(self._for_paper(measures), self._caption(), self._signatures())

    def __str__(self) -> str:
        return "\n\n".join([*map(markdown_table, self._tables()), "\n".join(self._notes())])

    def _repr_html_(self) -> str:
        tables = (page.table(header, rows) for header, *rows in self._tables())
        return page.fragment(*tables, *map(page.paragraph, self._notes()))

    def _draw(self, measure: str, title: str, ax: "Axes | None") -> "Axes":
        from jaxdebias.display.charts import intervals, labelled_axes

        rows = [(r["name"], r[measure], r.get(f"{measure}_interval") or 0) for r in self.records()]
        return intervals(labelled_axes(ax, title, "", (6.4, 1.2 + 0.4 * len(rows))), rows)

    def _tables(self) -> list[Rows]:
        def cell(key: str, value: Any) -> str:
            if key in _DIGITS:
                return format(value, _DIGITS[key])
            return f"{value} ({value / self.lines:.1%})"

        titles = self._titles(None)
        rows = [[s.name, *(cell(key, vars(s)[key]) for key in titles)] for s in self.systems]
        return [[["System", *titles.values()], *rows]]

    def _for_paper(self, measures: Sequence[str] | None) -> Rows:
        titles = self._titles(measures)
        rows = [[r["name"], *(marked(r, key) for key in titles)] for r in self.records()]
        return [["System", *titles.values()], *rows]

    def _titles(self, measures: Sequence[str] | None) -> dict[str, str]:
        """Return the title of each of these measures, or by default of all that the report has."""
        taken = [key for key in _MEASURES if vars(self.systems[0])[key] is not None]
        wanted = [measures] if isinstance(measures, str) else measures or taken
        if lacking := [key for key in wanted if key not in taken]:
            raise unknown_name("measure", lacking[0], taken)
        names = NAMES | {"metric": str(self.metric)}
        return {key: names.get(key, key.replace("_", " ").capitalize()) for key in wanted}

    def _caption(self) -> str:
        first, caption = self.systems[0], f"Results on {self.lines:,} lines."
        if first.bleu.interval is None:
            return caption
        test = "at p < 0.05 and p < 0.01, by paired bootstrap"
        return f"{caption} † and ‡ mark a difference from {first.name} {test}."

    def _signatures(self) -> list[str]:
        return [f"{name}: {signature}" for name, signature in self.signatures.items()]

    def _notes(self) -> list[str]:
        return self._signatures()


def marked(record: Mapping[str, Any], measure: str) -> str:
    """Format a measure, with a dagger if it differs significantly from the first system's."""
    p_value = record.get(f"{measure}_p_value") or 1
    mark = "‡" if p_value < 0.01 else "†" if p_value < 0.05 else ""
    return f"{record[measure]:{_DIGITS.get(measure, 'd')}}{mark}"


def evaluate(
    systems: Output | Mapping[str, Output],
    references: References,
    *,
    sources: Sequence[str] | None = None,
    target_lang: str | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
    metric: FilePath | OwnMetric | None = None,
    oracle: bool = False,
    resamples: int = 1000,
) -> Report:
    """Measure BLEU, chrF and faults. Several systems are each tested against the first.

    Args:
        systems: Output lines or an `NBest`, whose best texts are scored, or a dict of them by name.
        references: One text for each line, or several such lists.
        sources: Needed to count copies, and by a neural metric. An `NBest` may bring its own.
        target_lang: Chooses BLEU's tokenizer. By default, the script of the references does.
        tokenize: One of sacreBLEU's tokenizers, in place of that choice.
        lowercase: Ignore case in BLEU. As with sacreBLEU's flag, chrF still heeds it.
        metric: A further column: a `NeuralMetric` or its name, or any function that maps lists of
            sources, hypotheses and references to one score for each.
        oracle: Add a row for each `NBest`, with the candidates that the references favour.
        resamples: For the bootstrap that compares several systems.

    Returns:
        A report, which prints as a table.

    Raises:
        JaxdebiasError: If the line counts differ, or the tokenizer is not available.
    """
    check_count("resamples", resamples, 1, 1_000_000)
    texts, lists, sources = read_systems(systems, sources)
    if oracle and not lists:
        raise JaxdebiasError("an oracle needs n-best lists to choose from")
    lines = len(next(iter(texts.values()), ()))
    metrics = Metrics(
        references, lines=lines, target_lang=target_lang, tokenize=tokenize, lowercase=lowercase
    )
    metrics.warn_of_tokenized([text for output in texts.values() for text in output])
    objectives = {name: Objective(name, metrics, sources) for name in NAMES}
    title = None
    if metric is not None and callable(function := resolved(metric)):
        objectives["metric"] = own = Objective(function, metrics, sources)
        title = own.name if own.sign > 0 else f"{own.name} (lower is better)"
    groups = [texts]  # An oracle has a group of its own, so that it is not tested.
    if oracle:
        groups += [{f"{name} (oracle)": metrics.oracle(nbest)} for name, nbest in lists.items()]
    reports = [r for g in groups for r in _reports(g, metrics, objectives, sources, resamples)]
    test = {"seed": str(bootstrap_seed()).lower(), "bs": resamples} if len(texts) > 1 else {}
    signatures = {each.name: each.signature(**test) for each in objectives.values()}
    return Report(tuple(reports), lines, signatures, title)


def read_systems(
    systems: Output | Mapping[str, Output], sources: Sequence[str] | None
) -> tuple[dict[str, list[str]], dict[str, NBest], Sequence[str] | None]:
    """Return each system's texts, the n-best lists among the systems, and the sources, if known."""
    named = dict(systems) if isinstance(systems, Mapping) else {"system": systems}
    lists = {name: output for name, output in named.items() if isinstance(output, NBest)}
    texts = {name: _texts(output) for name, output in named.items()}
    if sources is None:
        sources = next(filter(None, map(sources_of, lists.values())), None)
    counts = {name: len(lines) for name, lines in texts.items()}
    check_aligned(*counts.items(), *([] if sources is None else [("the source", len(sources))]))
    return texts, lists, sources


def _texts(output: Output) -> list[str]:
    if isinstance(output, NBest):
        return output.best_texts()
    texts = [output] if isinstance(output, str) else list(output)
    if not all(isinstance(text, str) for text in texts):
        raise JaxdebiasError("a system is a list of strings. For several, give a dict by name")
    return texts


def sources_of(nbest: NBest) -> list[str] | None:
    if any(segment.source is None and segment.hypotheses for segment in nbest):
        return None
    return [join_parts(part.source or "" for part in parts) for parts in nbest.lines()]


def _reports(
    systems: Mapping[str, Sequence[str]],
    metrics: Metrics,
    objectives: Mapping[str, Objective],
    sources: Sequence[str] | None,
    resamples: int,
) -> Iterator[SystemReport]:
    all_texts = [each for texts in systems.values() for each in enumerate(texts)]
    statistics, scores = {}, {}
    for key, objective in objectives.items():
        statistics[key] = np.split(objective.statistics(all_texts), len(systems))
        scores[key] = tested_scores(statistics[key], objective.corpus_score, resamples)
    for number, (name, texts) in enumerate(systems.items()):
        rows = [(text, metrics.of_line(line)) for line, text in enumerate(texts)]
        copies = (is_copy(t, s, refs) for (t, refs), s in zip(rows, sources or (), strict=True))
        length, reference_length = statistics["bleu"][number][:, :2].sum(axis=0).tolist()
        yield SystemReport(
            name=name,
            **{key: own[number] for key, own in scores.items()},
            length_ratio=length / reference_length if reference_length else 0.0,
            empty=sum(not text.strip() and all(map(str.strip, refs)) for text, refs in rows),
            copied=None if sources is None else sum(copies),
            looping=sum(is_loop(text, refs) for text, refs in rows),
        )
