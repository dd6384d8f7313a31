"""The commands that measure systems: `jaxdebias evaluate`, `compare` and `diagnose`."""

import dataclasses
import json
from typing import Annotated, Any

from typer import Argument, Option

import jaxdebias as jd
from jaxdebias.cli import options
from jaxdebias.cli.files import check_output, read_all, read_systems
from jaxdebias.cli.groups import Loading, OtherLists, numbers
from jaxdebias.cli.options import file_option, model_option
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import read_text

_Systems = Annotated[
    list[str] | None, Argument(help="Output files. Each is compared with the first.")
]


@dataclasses.dataclass
class _Format:
    """How to print a report."""

    as_json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False
    latex: options.Latex = False

    def __post_init__(self) -> None:
        if self.as_json and self.latex:
            raise JaxdebiasError("give --json or --latex, and not both")

    def table(self, report: "jd.Report") -> str:
        return report.to_latex() if self.latex else str(report)


def evaluate(
    *,
    reference: options.References,
    systems: _Systems = None,
    nbest: Annotated[list[str] | None, file_option("Also score lists and their oracle.")] = None,
    source: options.Source = None,
    target_lang: options.TargetLang = None,
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = False,
    metric: options.Metric = None,
    dtype: options.Dtype = "float32",
    resamples: Annotated[int, Option(help="For the bootstrap that compares systems.")] = 1000,
    format: _Format,
    encoding: options.Encoding = "utf-8",
    other_lists: OtherLists,
) -> None:
    """BLEU, chrF, length ratio, and the empty, copied and looping outputs."""
    report = jd.evaluate(
        read_systems(systems, nbest, other_lists, encoding),
        read_all(reference, encoding),
        sources=None if source is None else read_text(source, encoding),
        target_lang=target_lang,
        tokenize=tokenize,
        lowercase=lowercase,
        metric=_neural_metric(metric, Loading(dtype=dtype)),
        oracle=bool(nbest),
        resamples=resamples,
    )
    fields = dataclasses.asdict(report)
    print(json.dumps(fields, indent=2) if format.as_json else format.table(report))


def compare(
    *,
    model: options.Model,
    source: Annotated[str, file_option("The test set's source text.")],
    reference: options.References,
    method: Annotated[list[str] | None, Option(metavar="SPEC", help="Repeatable.")] = None,
    beam: Annotated[list[str] | None, Option(metavar="N,N", help="By default, 4,200.")] = None,
    dev_source: Annotated[str | None, file_option("Lines to tune on.")] = None,
    dev_reference: Annotated[list[str] | None, file_option("Repeatable.")] = None,
    work_dir: options.WorkDir = None,
    metric: options.Metric = None,
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = False,
    format: _Format,
    encoding: options.Encoding = "utf-8",
    loading: Loading,
) -> None:
    """The table of methods against beam sizes. By default, the methods of Shi et al."""
    if (dev_source is None) != (not dev_reference):
        raise JaxdebiasError("tuning needs both --dev-source and --dev-reference")
    settings: dict[str, Any] = {
        "sources": read_text(source, encoding),
        "references": read_all(reference, encoding),
        "methods": method or None,
        "beams": numbers(",".join(beam), int, "--beam") if beam else None,
        "dev": dev_source and (read_text(dev_source, encoding), read_all(dev_reference, encoding)),
        "metric": _neural_metric(metric, loading),
        "target_lang": loading.target_lang,
        "tokenize": tokenize,
        "work_dir": work_dir,
    }
    given = {key: value for key, value in settings.items() if value is not None}
    table = jd.compare(loading.load(model), lowercase=lowercase, **given)
    print("\n".join(map(json.dumps, table.records())) if format.as_json else format.table(table))


def diagnose(
    *,
    systems: _Systems = None,
    nbest: Annotated[list[str] | None, file_option("A system's n-best lists. Repeatable.")] = None,
    reference: Annotated[list[str] | None, file_option("Repeatable.", "--reference", "-r")] = None,
    source: options.Source = None,
    model: Annotated[str | None, model_option("Scores the outputs and the references.")] = None,
    method: Annotated[str, Option(metavar="SPEC", help="The HSR whose fits to show.")] = "s-hsr",
    output: Annotated[str | None, file_option("Write an HTML page.", "--output", "-o")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every row as a JSON line.")] = False,
    tokenize: options.Tokenize = None,
    encoding: options.Encoding = "utf-8",
    loading: Loading,
    other_lists: OtherLists,
) -> None:
    """Search errors and model errors, quality by length, changed lines, and HSR's fits."""
    if output is not None:
        paths = [*(systems or ()), *(nbest or ()), *(reference or ()), source]
        check_output(output, [("an input", p) for p in paths], [model, *(loading.ensemble or ())])
    diagnosis = jd.diagnose(
        read_systems(systems, nbest, other_lists, encoding),
        read_all(reference, encoding) or None,
        sources=None if source is None else read_text(source, encoding),
        translator=loading.load(model) if model else None,
        method=method,
        target_lang=loading.target_lang,
        tokenize=tokenize,
    )
    if output is not None:
        diagnosis.save(output)
    if as_json:
        print("\n".join(map(json.dumps, diagnosis.records())))
    elif output is None:
        print(diagnosis)


def _neural_metric(name: str | None, loading: Loading) -> "jd.NeuralMetric | None":
    """Load the metric that `--metric` names. Every report has BLEU and chrF anyway."""
    return None if name is None or name in ("bleu", "chrf") else loading.load_metric(name)
