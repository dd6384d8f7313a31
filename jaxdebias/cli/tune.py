"""`jaxdebias tune`."""

import sys
from typing import Annotated, Any

from typer import Argument, Option

from jaxdebias.cli import options
from jaxdebias.cli.files import load_lists
from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.text.display import printable


def tune(
    method: Annotated[str, Option(metavar="SPEC", help="The keys that it sets stay fixed.")],
    reference: options.References,
    nbest_file: Annotated[str | None, Argument(help="Saved lists, to tune a reranker.")] = None,
    source: options.Source = None,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="Decode --source, to tune a search score.")
    ] = None,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    beam: options.Beam = None,
    fast: options.Fast = False,
    work_dir: Annotated[
        str | None, Option(metavar="DIR", help="Keep decoded lists here, to resume from.")
    ] = None,
    metric: Annotated[str, Option(help="bleu or chrf.")] = "bleu",
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = False,
    normalized_costs: options.NormalizedCosts = False,
    length_penalty: options.LengthPenalty = None,
    list_size: options.ListSize = None,
    log_base: options.LogBase = None,
    length_offset: options.LengthOffset = None,
    join_subwords: options.JoinSubwords = False,
    dtype: options.Dtype = "float32",
    revision: options.Revision = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Choose a method's weights on a development set, and print its spec."""
    from jaxdebias.evaluation import tuning
    from jaxdebias.text.reading import read_text

    settings: dict[str, Any] = {"metric": metric, "work_dir": work_dir}
    conventions = Conventions(normalized_costs, length_penalty, list_size, log_base, length_offset)
    references = [read_text(path, encoding) for path in reference]
    if nbest_file is not None and model is None:
        if source_lang or beam is not None or fast or revision or dtype != "float32":
            raise JaxdebiasError("--from, --beam, --fast, --dtype and --revision need --model")
        settings["data"] = load_lists(nbest_file, source, encoding, conventions, join_subwords)
    elif nbest_file is None and model is not None and source is not None:
        from jaxdebias.translate.translator import Translator

        if conventions != Conventions() or join_subwords:
            raise JaxdebiasError("the options for other decoders' lists apply only to saved lists")
        settings |= {"data": read_text(source, encoding), "fast": fast}
        settings |= {} if beam is None else {"beam_size": beam}
        settings["translator"] = Translator.from_pretrained(
            model, source_lang=source_lang, target_lang=target_lang, revision=revision, dtype=dtype
        )
    else:
        raise JaxdebiasError("give a file of saved lists, or --model with --source")

    tuned = tuning.tune(
        method,
        references=references,
        target_lang=target_lang,
        tokenize=tokenize,
        lowercase=lowercase,
        on_trial=lambda spec, score: print(f"{score:6.2f}  {printable(spec)}", file=sys.stderr),
        **settings,
    )
    print(f"best {metric} {tuned.score:.2f} ({tuned.signature})", file=sys.stderr)
    print(tuned.spec)
