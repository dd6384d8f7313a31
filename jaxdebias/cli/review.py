"""`jaxdebias review`."""

from typing import Annotated

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import progress_bar, read_parallel
from jaxdebias.cli.groups import Loading


def review(
    source: Annotated[str, Option("--source", "-s", metavar="FILE", help="The source text.")],
    translation: Annotated[
        str,
        Option("--translation", "--target", "-t", metavar="FILE", help="One line for each of its."),
    ] = "-",
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="An .html page, or else JSON lines.")
    ] = "-",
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
    from jaxdebias.files.writing import Paths, check_no_overwrite, check_writable
    from jaxdebias.hub import model_files
    from jaxdebias.reviewing.findings import open_reviews
    from jaxdebias.reviewing.reviewer import load_reviewer, pairs_of

    files = [file for name in (metric, match_model) if name for file in model_files(name)]
    inputs: Paths = [("--source", source), ("--translation", translation), *files]
    check_no_overwrite(inputs, [("the output", output)])
    check_writable(output)
    sources, targets = read_parallel(source, translation, encoding)
    numbers = Loading(devices=devices).device_numbers
    encoder = match_model or DEFAULT_ENCODER
    reviewer = load_reviewer(encoder, metric, dtype, numbers, source_lang, target_lang)
    with open_reviews(output) as write, progress_bar("Reviewing", output) as progress:
        for done, each in enumerate(reviewer(pairs_of(sources, targets)), 1):
            write([each])
            progress(done, len(sources))
