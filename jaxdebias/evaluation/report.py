"""Score systems on a test set, and compare them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from jaxdebias.errors import JaxdebiasError, check_aligned, check_count
from jaxdebias.evaluation import bootstrap
from jaxdebias.evaluation.faults import is_copy, is_loop
from jaxdebias.evaluation.metrics import NAMES, Metrics, References
from jaxdebias.lists.nbest import NBest
from jaxdebias.text.display import html_table, markdown_table
from jaxdebias.text.sentences import join_parts

Output: TypeAlias = Sequence[str] | NBest


@dataclass(frozen=True)
class Score:
    value: float
    interval: float | None = None
    """Half the width of the 95% bootstrap interval, when systems are compared."""
    p_value: float | None = None
    """The p-value of the difference from the first system, by paired bootstrap."""

    def __str__(self) -> str:
        interval = "" if self.interval is None else f" ±{self.interval:.2f}"
        significance = "" if self.p_value is None else f" (p={self.p_value:.3f})"
        return f"{self.value:.2f}{interval}{significance}"


@dataclass(frozen=True)
class SystemReport:
    """One row of a report. The last three fields count lines, and `copied` needs the sources."""

    name: str
    bleu: Score
    chrf: Score
    length_ratio: float
    empty: int
    copied: int | None
    looping: int


@dataclass(frozen=True)
class Report:
    """What `evaluate` found. It prints as a Markdown table, and shows as one in a notebook."""

    systems: tuple[SystemReport, ...]
    lines: int
    signatures: dict[str, str]

    def records(self) -> list[dict[str, Any]]:
        """Flatten the table, as for `pandas.DataFrame(report.records())`.

        Returns:
            One dict for each system. A metric has `bleu`, `bleu_interval` and `bleu_p_value`.
        """
        return [
            vars(system)
            | {
                (name if key == "value" else f"{name}_{key}"): value
                for name in NAMES
                for key, value in vars(getattr(system, name)).items()
            }
            for system in self.systems
        ]

    def __str__(self) -> str:
        signatures = (f"{name}: {signature}" for name, signature in self.signatures.items())
        return "\n".join([markdown_table(self._rows()), "", *signatures])

    def _repr_html_(self) -> str:
        return html_table(self._rows(), " ".join(f"{k}: {v}" for k, v in self.signatures.items()))

    def _rows(self) -> list[list[str]]:
        def share(count: int | None) -> str:
            return "-" if count is None else f"{count} ({count / self.lines:.1%})"

        rows = [["System", "BLEU", "chrF", "Length ratio", "Empty", "Copied", "Looping"]]
        for s in self.systems:
            figures = [str(s.bleu), str(s.chrf), f"{s.length_ratio:.3f}"]
            rows.append([s.name, *figures, *map(share, (s.empty, s.copied, s.looping))])
        return rows


def evaluate(
    systems: Output | Mapping[str, Output],
    references: References,
    *,
    sources: Sequence[str] | None = None,
    target_lang: str | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
    oracle: bool = False,
    resamples: int = 1000,
) -> Report:
    """BLEU, chrF and the faults of one system, or of several by name, tested against the first.

    Args:
        systems: Output lines, or an `NBest`, whose best texts are scored.
        references: One text for each line, or several such lists.
        sources: Needed to count copies. An `NBest` may bring its own.
        target_lang: Chooses BLEU's tokenizer. By default, the script of the references does.
        tokenize: One of sacreBLEU's tokenizers, in place of that choice.
        lowercase: Ignore case in BLEU. As with sacreBLEU's flag, chrF still heeds it.
        oracle: Add a row for each `NBest`, with the candidates that the references favour.
        resamples: For the bootstrap that compares several systems.

    Returns:
        A report, which prints as a table.

    Raises:
        JaxdebiasError: If the line counts differ, or the tokenizer is not available.
    """
    check_count("resamples", resamples, 1, 1_000_000)
    named = dict(systems) if isinstance(systems, Mapping) else {"system": systems}
    lists = {name: output for name, output in named.items() if isinstance(output, NBest)}
    texts = {name: _texts(output) for name, output in named.items()}
    if oracle and not lists:
        raise JaxdebiasError("an oracle needs n-best lists to choose from")
    if sources is None:
        sources = next(filter(None, map(sources_of, lists.values())), None)
    counts = {name: len(lines) for name, lines in texts.items()}
    counts |= {} if sources is None else {"the source": len(sources)}
    check_aligned(*counts.items())

    lines = next(iter(counts.values()), 0)
    metrics = Metrics(
        references, lines=lines, target_lang=target_lang, tokenize=tokenize, lowercase=lowercase
    )
    metrics.warn_of_tokenized([text for output in texts.values() for text in output])
    reports = _reports(texts, metrics, sources, resamples)
    for name, nbest in lists.items() if oracle else ():
        reports += _reports({f"{name} (oracle)": metrics.oracle(nbest)}, metrics, sources, 0)
    test = {"seed": str(bootstrap.seed()).lower(), "bs": resamples} if len(texts) > 1 else {}
    signatures = {shown: metrics.signature(name, **test) for name, shown in NAMES.items()}
    return Report(tuple(reports), lines, signatures)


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
    sources: Sequence[str] | None,
    resamples: int,
) -> list[SystemReport]:
    statistics = {name: metrics.statistics(name, list(systems.values())) for name in NAMES}

    def scores(metric: str) -> list[Score]:
        score, found = partial(metrics.score, metric), statistics[metric]
        tests = bootstrap.compare(found, score, resamples) if len(found) > 1 else [()]
        return [Score(score(s.sum(axis=0)), *test) for s, test in zip(found, tests, strict=True)]

    reports = []
    for (name, texts), bleu, chrf, counts in zip(
        systems.items(), scores("bleu"), scores("chrf"), statistics["bleu"], strict=True
    ):
        rows = [(text, metrics.of_line(line)) for line, text in enumerate(texts)]
        copies = (is_copy(t, s, refs) for (t, refs), s in zip(rows, sources or (), strict=True))
        length, reference_length = counts[:, :2].sum(axis=0).tolist()
        report = SystemReport(
            name=name,
            bleu=bleu,
            chrf=chrf,
            length_ratio=length / reference_length if reference_length else 0.0,
            empty=sum(not text.strip() and all(map(str.strip, refs)) for text, refs in rows),
            copied=None if sources is None else sum(copies),
            looping=sum(is_loop(text, refs) for text, refs in rows),
        )
        reports.append(report)
    return reports
