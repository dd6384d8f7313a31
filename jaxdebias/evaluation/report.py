"""Score systems on a test set, and compare them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from sacrebleu.significance import PairedTest

from jaxdebias.errors import JaxdebiasError, check_aligned
from jaxdebias.evaluation.faults import is_copy, is_loop
from jaxdebias.evaluation.metrics import Metrics, References
from jaxdebias.lists.nbest import NBest
from jaxdebias.text.html import html_table
from jaxdebias.text.sentences import join_parts

Output: TypeAlias = Sequence[str] | NBest


@dataclass(frozen=True)
class Score:
    value: float
    interval: float | None = None
    """Half the width of the 95% bootstrap interval, when systems are compared."""
    p_value: float | None = None
    """Of the difference from the first system, by paired bootstrap."""

    def __str__(self) -> str:
        interval = "" if self.interval is None else f" ±{self.interval:.2f}"
        significance = "" if self.p_value is None else f" (p={self.p_value:.3f})"
        return f"{self.value:.2f}{interval}{significance}"


@dataclass(frozen=True)
class SystemReport:
    """`empty`, `copied` and `looping` count lines. Copies are told only with the sources."""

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

    def __str__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        table = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        return "\n".join([*table, "", *(f"{k}: {v}" for k, v in self.signatures.items())])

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
) -> Report:
    """BLEU, chrF and the faults of one system, or of several by name, tested against the first.

    Args:
        systems: Output lines, or an `NBest`, whose best texts are scored.
        references: One text for each line, or several such lists.
        sources: Needed to count copies. An `NBest` may bring its own.
        target_lang: Chooses BLEU's tokenizer. By default, the script of the references does.
        tokenize: One of sacreBLEU's tokenizers, in place of that choice.
        lowercase: Ignore case in both metrics.
        oracle: Add a row for each `NBest`, with the candidates that the references favour.

    Returns:
        A report, which prints as a table.

    Raises:
        JaxdebiasError: If the line counts differ, or the tokenizer is not available.
    """
    named = dict(systems) if isinstance(systems, Mapping) else {"system": systems}
    lists = {name: output for name, output in named.items() if isinstance(output, NBest)}
    texts = {name: _texts(output) for name, output in named.items()}
    if oracle and not lists:
        raise JaxdebiasError("an oracle needs n-best lists to choose from")
    if sources is None:
        sources = next(filter(None, map(_sources_of, lists.values())), None)
    counts = {name: len(lines) for name, lines in texts.items()}
    counts |= {} if sources is None else {"the source": len(sources)}
    check_aligned(*counts.items())

    lines = next(iter(counts.values()), 0)
    metrics = Metrics(
        references, lines=lines, target_lang=target_lang, tokenize=tokenize, lowercase=lowercase
    )
    metrics.warn_of_subwords([text for output in texts.values() for text in output])
    reports = [_report(name, output, metrics, sources) for name, output in texts.items()]
    signatures = {"BLEU": metrics.bleu.get_signature(), "chrF": metrics.chrf.get_signature()}
    if len(texts) > 1:
        reports, signatures = _compare(reports, texts, metrics)
    for name, nbest in lists.items() if oracle else ():
        reports.append(_report(f"{name} (oracle)", metrics.oracle(nbest), metrics, sources))
    return Report(tuple(reports), lines, {name: str(s) for name, s in signatures.items()})


def _texts(output: Output) -> list[str]:
    if isinstance(output, NBest):
        return output.best_texts()
    texts = [output] if isinstance(output, str) else list(output)
    if not all(isinstance(text, str) for text in texts):
        raise JaxdebiasError("a system is a list of strings. For several, give a dict by name")
    return texts


def _sources_of(nbest: NBest) -> list[str] | None:
    if any(segment.source is None and segment.hypotheses for segment in nbest):
        return None
    return [join_parts(part.source or "" for part in parts) for parts in nbest.lines()]


def _report(
    name: str, texts: Sequence[str], metrics: Metrics, sources: Sequence[str] | None
) -> SystemReport:
    bleu = metrics.bleu.corpus_score(texts, None)
    rows = [(text, metrics.of_line(line)) for line, text in enumerate(texts)]
    copied = None
    if sources is not None:
        copied = sum(is_copy(t, s, refs) for (t, refs), s in zip(rows, sources, strict=True))
    return SystemReport(
        name=name,
        bleu=Score(bleu.score),
        chrf=Score(metrics.chrf.corpus_score(texts, None).score),
        length_ratio=bleu.ratio,
        empty=sum(not text.strip() and all(map(str.strip, refs)) for text, refs in rows),
        copied=copied,
        looping=sum(is_loop(text, refs) for text, refs in rows),
    )


def _compare(
    reports: Sequence[SystemReport], texts: Mapping[str, Sequence[str]], metrics: Metrics
) -> tuple[list[SystemReport], dict]:
    test = PairedTest(list(texts.items()), {"BLEU": metrics.bleu, "chrF": metrics.chrf}, None, "bs")
    signatures, results = test()

    def tested(score: Score, metric: str, system: int) -> Score:
        result, baseline = results[metric][system], results[metric][0]
        assert not isinstance(result, str)
        assert not isinstance(baseline, str)
        # sacreBLEU's strict comparison would call no difference at all highly significant.
        p_value = 1.0 if system and result.score == baseline.score else result.p_value
        return Score(score.value, float(result.ci or 0), p_value and float(p_value))

    compared = [
        replace(r, bleu=tested(r.bleu, "BLEU", system), chrf=tested(r.chrf, "chrF2", system))
        for system, r in enumerate(reports)
    ]
    return compared, {"BLEU": signatures["BLEU"], "chrF": signatures["chrF2"]}
