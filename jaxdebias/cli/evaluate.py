"""`jaxdebias evaluate`."""

import dataclasses
import json
from typing import Annotated

from typer import Argument, Option

from jaxdebias.cli import options
from jaxdebias.cli.groups import OtherLists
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
    resamples: Annotated[int, Option(help="For the bootstrap that compares systems.")] = 1000,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False,
    encoding: options.Encoding = "utf-8",
    *,
    other_lists: OtherLists,
) -> None:
    """BLEU, chrF, length ratio, and the empty, copied and looping outputs."""
    from jaxdebias.evaluation import report
    from jaxdebias.text.reading import label, read_text

    paths, lists = systems or ([] if nbest else ["-"]), nbest or []
    if len({*paths, *lists}) < len(paths) + len(lists):
        raise JaxdebiasError("a system is named twice")
    if not lists:
        other_lists.refuse()
    outputs: dict[str, report.Output] = {label(path): read_text(path, encoding) for path in paths}
    for path in lists:
        outputs[label(path)] = other_lists.load(path, None, encoding)
    result = report.evaluate(
        outputs,
        [read_text(path, encoding) for path in reference],
        sources=None if source is None else read_text(source, encoding),
        target_lang=target_lang,
        tokenize=tokenize,
        lowercase=lowercase,
        oracle=bool(lists),
        resamples=resamples,
    )
    print(json.dumps(dataclasses.asdict(result), indent=2) if as_json else result)
