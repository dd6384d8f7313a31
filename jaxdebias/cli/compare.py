"""`jaxdebias compare`."""

import json
from typing import Annotated, Any

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.groups import Loading, numbers
from jaxdebias.errors import JaxdebiasError


def compare(
    model: options.Model,
    source: Annotated[str, Option(metavar="FILE", help="The test set's source text.")],
    reference: options.References,
    method: Annotated[list[str] | None, Option(metavar="SPEC", help="Repeatable.")] = None,
    beam: Annotated[list[str] | None, Option(metavar="N,N", help="By default, 4,200.")] = None,
    dev_source: Annotated[str | None, Option(metavar="FILE", help="Lines to tune on.")] = None,
    dev_reference: Annotated[list[str] | None, Option(metavar="FILE", help="Repeatable.")] = None,
    work_dir: options.WorkDir = None,
    metric: options.Metric = None,
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = False,
    as_json: Annotated[bool, Option("--json", help="Print each cell as a JSON line.")] = False,
    latex: options.Latex = False,
    encoding: options.Encoding = "utf-8",
    *,
    loading: Loading,
) -> None:
    """The table of methods against beam sizes. By default, the methods of Shi et al."""
    from jaxdebias.evaluation.comparison import compare
    from jaxdebias.evaluation.metrics import NAMES
    from jaxdebias.files.reading import read_text

    if as_json and latex:
        raise JaxdebiasError("give --json or --latex, and not both")
    if (dev_source is None) != (not dev_reference):
        raise JaxdebiasError("tuning needs both --dev-source and --dev-reference")
    dev_references = [read_text(path, encoding) for path in dev_reference or ()]
    settings: dict[str, Any] = {
        "sources": read_text(source, encoding),
        "references": [read_text(path, encoding) for path in reference],
        "methods": method or None,
        "beams": numbers(",".join(beam), int, "--beam") if beam else None,
        "dev": dev_source and (read_text(dev_source, encoding), dev_references),
        "metric": None if metric in (None, *NAMES) else loading.load_metric(str(metric)),
        "target_lang": loading.target_lang,
    }
    given = {key: value for key, value in settings.items() if value is not None}
    result = compare(
        loading.load(model), **given, tokenize=tokenize, lowercase=lowercase, work_dir=work_dir
    )
    if as_json:
        print("\n".join(map(json.dumps, result.records())))
    else:
        print(result.to_latex() if latex else result)
