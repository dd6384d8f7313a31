"""`jaxdebias train`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import iter_parallel, progress_bar, read_parallel
from jaxdebias.errors import JaxdebiasError, unknown_name

if TYPE_CHECKING:
    from jaxdebias.training.history import Validation


def train(
    source: Annotated[str, Option(metavar="FILE", help="The source side of the training text.")],
    target: Annotated[str, Option(metavar="FILE", help="Its translation, line by line.")],
    valid_source: Annotated[str, Option(metavar="FILE", help="Held-out text, to stop by.")],
    valid_target: Annotated[str, Option(metavar="FILE", help="Its translation.")],
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The model's folder.")],
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    preset: Annotated[str | None, Option(help="tiny, base, the default, or big.")] = None,
    init: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="A checkpoint to fine-tune.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting, as dropout=0.3. Repeatable."),
    ] = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Train or fine-tune a model on parallel text. The same command resumes a stopped run."""
    from jaxdebias.training import train as training
    from jaxdebias.training.settings import Settings

    settings = _parse(changes or [])
    if unknown := [key for key in settings if key not in Settings.__struct_fields__]:
        raise unknown_name("setting", unknown[0], Settings.__struct_fields__)
    valid_sources, valid_targets = read_parallel(valid_source, valid_target, encoding)
    with progress_bar("Training") as progress:
        trained = training.train(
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
    steps = ", ".join(map(str, trained.averaged_steps))
    print(
        f"{output} holds the mean of steps {steps}: validation BLEU {trained.valid_bleu:.2f}",
        file=sys.stderr,
    )


def _parse(changes: list[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for change in changes:
        key, equals, value = change.partition("=")
        if not equals or key in settings:
            raise JaxdebiasError(f"--set {change}: give key=value, and each key once")
        settings[key] = value
    return settings


def _report(v: "Validation") -> None:
    print(
        f"step {v.step}, epoch {v.epochs:.1f}: loss {v.train_loss:.3f}, validation loss "
        f"{v.valid_loss:.3f}, BLEU {v.valid_bleu:.2f}, {v.tokens_per_second:,.0f} tokens a second",
        file=sys.stderr,
    )
