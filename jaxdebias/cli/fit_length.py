"""`jaxdebias fit-length`."""

from typing import Annotated

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import read_parallel


def fit_length(
    model: options.Model,
    source: Annotated[str, Option(metavar="FILE", help="The source side, line by line.")],
    target: Annotated[str, Option(metavar="FILE", help="Its translation.")],
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    output: options.Output = "-",
    seed: Annotated[int, Option(help="For the first weights and the held-out tenth.")] = 0,
    dtype: options.Dtype = "float32",
    revision: options.Revision = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Fit a predictor of a model's output length to parallel text, for --length-predictor."""
    from jaxdebias.hub import model_files
    from jaxdebias.text.writing import check_no_overwrite, check_writable
    from jaxdebias.translate.translator import Translator

    inputs = [("--source", source), ("--target", target)]
    check_no_overwrite([*inputs, *model_files(model)], [("the output", output)])
    check_writable(output)
    sources, targets = read_parallel(source, target, encoding)
    translator = Translator.from_pretrained(
        model, source_lang=source_lang, target_lang=target_lang, revision=revision, dtype=dtype
    )
    translator.fit_length_predictor(sources, targets, seed=seed).save(output)
