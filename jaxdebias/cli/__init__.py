"""The `jaxdebias` command. Each command imports the library only when it runs."""

import sys
import warnings
from typing import Annotated

import typer

from jaxdebias import __version__
from jaxdebias.cli import evaluate, rescore, review, score, train, translate, tune
from jaxdebias.cli.groups import with_groups
from jaxdebias.display.escaping import printable
from jaxdebias.errors import JaxdebiasError, JaxdebiasWarning, is_out_of_memory
from jaxdebias.runtime.progress import say

app = typer.Typer(
    help="Machine translation with a beam search that you can afford to widen.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=translate.SectionedCommand)(with_groups(translate.translate))
for command in (
    review.review,
    rescore.rescore,
    score.score,
    evaluate.evaluate,
    evaluate.compare,
    evaluate.diagnose,
    tune.tune,
    train.train,
    train.fit_length,
):
    app.command()(with_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxdebias {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("default", JaxdebiasWarning)
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        try:
            app(arguments, prog_name="jaxdebias")
        except (JaxdebiasError, OSError) as error:
            _say("error", error)
            sys.exit(2 if isinstance(error, JaxdebiasError) else 1)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            _say("error", "out of memory. " + str(error).partition("\n")[0])
            sys.exit(1)


def _say(kind: str, message: object) -> None:
    say(f"jaxdebias: {kind}: {printable(str(message))}")
