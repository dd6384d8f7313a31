"""The commands that learn from parallel text: `jaxdebias train` and `fit-length`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import jaxdebias as jd
from jaxdebias.cli import options
from jaxdebias.cli.files import check_output, iter_parallel, progress_bar, read_parallel
from jaxdebias.cli.groups import Loading
from jaxdebias.cli.options import file_option, model_option
from jaxdebias.errors import JaxdebiasError, unknown_name

if TYPE_CHECKING:
    from jaxdebias.training.history import Validation

_Source = Annotated[str, file_option("The source side of the training text.")]
_Target = Annotated[str, file_option("Its translation, line by line.")]


def train(
    source: _Source,
    target: _Target,
    valid_source: Annotated[str, file_option("Held-out text, for early stopping.")],
    valid_target: _Target,
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The model's folder.")],
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    preset: Annotated[str | None, Option(help="tiny, base, the default, or big.")] = None,
    init: Annotated[str | None, model_option("A checkpoint to fine-tune.")] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting, as dropout=0.3. Repeatable."),
    ] = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Train or fine-tune a model on parallel text. The same command resumes a stopped run."""
    from jaxdebias.training.settings import Settings

    settings: dict[str, Any] = {}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals or key in settings:
            raise JaxdebiasError(f"--set {change}: give key=value, and each key once")
        if key not in Settings.__struct_fields__:
            raise unknown_name("setting", key, Settings.__struct_fields__)
        settings[key] = value
    valid_sources, valid_targets = read_parallel(valid_source, valid_target, encoding)
    with progress_bar("Training") as progress:
        trained = jd.train(
            *iter_parallel(source, target, encoding),
            valid_sources=valid_sources,
            valid_targets=valid_targets,
            output=output,
            source_lang=source_lang,
            target_lang=target_lang,
            preset=preset,
            init=init,
            progress=progress,
            on_validation=_report,
            **settings,
        )
    steps, bleu = ", ".join(map(str, trained.averaged_steps)), trained.valid_bleu
    print(f"{output} holds the mean of steps {steps}: validation BLEU {bleu:.2f}", file=sys.stderr)


def _report(v: "Validation") -> None:
    print(
        f"step {v.step}, epoch {v.epochs:.1f}: loss {v.train_loss:.3f}, validation loss "
        f"{v.valid_loss:.3f}, BLEU {v.valid_bleu:.2f}, {v.tokens_per_second:,.0f} tokens a second",
        file=sys.stderr,
    )


def fit_length(
    model: options.Model,
    source: _Source,
    target: _Target,
    output: options.Output = "-",
    seed: Annotated[int, Option(help="For the first weights and the held-out tenth.")] = 0,
    encoding: options.Encoding = "utf-8",
    *,
    loading: Loading,
) -> None:
    """Fit a predictor of a model's output length to parallel text, for --length-predictor."""
    inputs = [("--source", source), ("--target", target)]
    check_output(output, inputs, [model, *(loading.ensemble or ())])
    sources, targets = read_parallel(source, target, encoding)
    loading.load(model).fit_length_predictor(sources, targets, seed=seed).save(output)
