"""`jaxdebias evaluate`."""

import dataclasses
import json
from typing import Annotated

from typer import Argument, Option

from jaxdebias.cli import options
from jaxdebias.cli.files import read_systems
from jaxdebias.cli.groups import Loading, OtherLists
from jaxdebias.errors import JaxdebiasError


def evaluate(
    reference: options.References,
    systems: Annotated[
        list[str] | None, Argument(help="Output files. Each is tested against the first.")
    ] = None,
    nbest: Annotated[
        list[str] | None, Option(metavar="FILE", help="Also score these lists and their oracle.")
    ] = None,
    source: options.Source = None,
    target_lang: options.TargetLang = None,
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = False,
    metric: options.Metric = None,
    dtype: options.Dtype = "float32",
    resamples: Annotated[int, Option(help="For the bootstrap that compares systems.")] = 1000,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False,
    latex: options.Latex = False,
    encoding: options.Encoding = "utf-8",
    *,
    other_lists: OtherLists,
) -> None:
    """BLEU, chrF, length ratio, and the empty, copied and looping outputs."""
    from jaxdebias.evaluation import report
    from jaxdebias.evaluation.metrics import NAMES
    from jaxdebias.files.reading import read_text

    if as_json and latex:
        raise JaxdebiasError("give --json or --latex, and not both")
    result = report.evaluate(
        read_systems(systems, nbest, other_lists, encoding),
        [read_text(path, encoding) for path in reference],
        sources=None if source is None else read_text(source, encoding),
        target_lang=target_lang,
        tokenize=tokenize,
        lowercase=lowercase,
        metric=None if metric in (None, *NAMES) else Loading(dtype=dtype).load_metric(str(metric)),
        oracle=bool(nbest),
        resamples=resamples,
    )
    if as_json:
        print(json.dumps(dataclasses.asdict(result), indent=2))
    else:
        print(result.to_latex() if latex else result)
