"""`jaxdebias fit-length`."""

from typing import Annotated

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import read_parallel
from jaxdebias.cli.groups import Loading


def fit_length(
    model: options.Model,
    source: Annotated[str, Option(metavar="FILE", help="The source side, line by line.")],
    target: Annotated[str, Option(metavar="FILE", help="Its translation.")],
    output: options.Output = "-",
    seed: Annotated[int, Option(help="For the first weights and the held-out tenth.")] = 0,
    encoding: options.Encoding = "utf-8",
    *,
    loading: Loading,
) -> None:
    """Fit a predictor of a model's output length to parallel text, for --length-predictor."""
    from jaxdebias.files.writing import check_no_overwrite, check_writable
    from jaxdebias.hub import model_files

    files = [file for name in (model, *(loading.ensemble or ())) for file in model_files(name)]
    check_no_overwrite(
        [("--source", source), ("--target", target), *files], [("the output", output)]
    )
    check_writable(output)
    sources, targets = read_parallel(source, target, encoding)
    loading.load(model).fit_length_predictor(sources, targets, seed=seed).save(output)
