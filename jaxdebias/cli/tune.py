"""`jaxdebias tune`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jaxdebias as jd
from jaxdebias.cli import options
from jaxdebias.cli.files import read_all
from jaxdebias.cli.groups import Loading, OtherLists
from jaxdebias.cli.options import model_option
from jaxdebias.display.escaping import printable
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import read_text


def tune(
    method: Annotated[str, Option(metavar="SPEC", help="The keys that it sets stay fixed.")],
    reference: options.References,
    nbest_file: Annotated[str | None, Argument(help="Saved lists, to tune a reranker.")] = None,
    source: options.Source = None,
    model: Annotated[str | None, model_option("Decode --source, to tune a search score.")] = None,
    beam: options.Beam = None,
    fast: options.Fast = False,
    work_dir: options.WorkDir = None,
    metric: Annotated[str, Option(help="bleu, chrf, or a neural metric's name or path.")] = "bleu",
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = False,
    encoding: options.Encoding = "utf-8",
    *,
    loading: Loading,
    other_lists: OtherLists,
) -> None:
    """Choose a method's weights on a development set, and print its spec."""
    is_neural = "/" in metric or Path(metric).is_dir()
    chosen = loading.load_metric(metric) if is_neural else metric
    settings: dict[str, Any] = {"metric": chosen, "work_dir": work_dir}
    references = read_all(reference, encoding)
    if nbest_file is not None and model is None:
        allowed = Loading(target_lang=loading.target_lang)
        if is_neural:
            allowed.dtype, allowed.devices = loading.dtype, loading.devices
        if beam is not None or fast or loading != allowed:
            raise JaxdebiasError("--from, --beam, --fast and the options for a model need --model")
        settings["data"] = other_lists.load(nbest_file, source, encoding)
    elif nbest_file is None and model is not None and source is not None:
        other_lists.refuse()
        settings |= {"data": read_text(source, encoding), "fast": fast, "beam_size": beam}
        settings["translator"] = loading.load(model)
    else:
        raise JaxdebiasError("give a file of saved lists, or --model with --source")

    digits = 4 if is_neural else 2
    tuned = jd.tune(
        method,
        references=references,
        target_lang=loading.target_lang,
        tokenize=tokenize,
        lowercase=lowercase,
        on_trial=lambda spec, x: print(f"{x:6.{digits}f}  {printable(spec)}", file=sys.stderr),
        **settings,
    )
    print(f"best {metric} {tuned.score:.{digits}f} ({tuned.signature})", file=sys.stderr)
    print(tuned.spec)
