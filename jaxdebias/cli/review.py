"""`jaxdebias review`."""

from typing import Annotated

from jaxdebias.cli import options
from jaxdebias.cli.files import check_output, progress_bar, read_parallel
from jaxdebias.cli.groups import Loading
from jaxdebias.cli.options import file_option


def review(
    source: Annotated[str, file_option("The source text.", "--source", "-s")],
    translation: Annotated[
        str, file_option("Its translation, line by line.", "--translation", "--target", "-t")
    ] = "-",
    output: Annotated[str, file_option("An .html page, or JSON lines.", "--output", "-o")] = "-",
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    metric: options.Metric = None,
    match_model: options.MatchModel = None,
    dtype: options.Dtype = "auto",
    devices: options.Devices = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Find what any system's translations left out, added or got wrong. Needs no reference."""
    from jaxdebias.features.match import DEFAULT_ENCODER
    from jaxdebias.reviewing.findings import open_reviews
    from jaxdebias.reviewing.reviewer import load_reviewer, pairs_of

    inputs = [("--source", source), ("--translation", translation)]
    check_output(output, inputs, [metric, match_model])
    sources, targets = read_parallel(source, translation, encoding)
    numbers = Loading(devices=devices).device_numbers
    encoder = match_model or DEFAULT_ENCODER
    reviewer = load_reviewer(encoder, metric, dtype, numbers, source_lang, target_lang)
    with open_reviews(output) as write, progress_bar("Reviewing", output) as progress:
        for done, each in enumerate(reviewer(pairs_of(sources, targets)), 1):
            write([each])
            progress(done, len(sources))
