"""`jaxdebias score`."""

from typing import Annotated

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import load_lists, progress_bar, read_parallel
from jaxdebias.errors import JaxdebiasError


def score(
    model: options.Model,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    source: options.Source = None,
    target: Annotated[str | None, Option(metavar="FILE", help="A target for each source.")] = None,
    nbest: Annotated[str | None, Option(metavar="FILE", help="Or lists of targets.")] = None,
    output: options.Output = "-",
    layer: Annotated[int | None, Option(help="Of the coverage. By default the last.")] = None,
    head: Annotated[int | None, Option(help="Of the coverage. By default their mean.")] = None,
    normalized_costs: options.NormalizedCosts = False,
    join_subwords: options.JoinSubwords = False,
    dtype: options.Dtype = "float32",
    revision: options.Revision = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Write log-probability, length and coverage of given targets, as a native n-best file."""
    from jaxdebias.formats import native
    from jaxdebias.formats.output import open_output
    from jaxdebias.nbest import NBest
    from jaxdebias.translator import Translator

    if nbest is not None and target is None:
        lists = load_lists(
            nbest,
            source,
            encoding=encoding,
            normalized_costs=normalized_costs,
            join_subwords=join_subwords,
        )
    elif nbest is None and target is not None and source is not None:
        if normalized_costs or join_subwords:
            raise JaxdebiasError("--normalized-costs and --join-subwords apply only to --nbest")
        sources, targets = read_parallel(source, target, encoding)
        count = len(targets)
        lists = NBest.from_lists(
            [[t] for t in targets], [[0]] * count, [[1]] * count, sources=sources
        )
    else:
        raise JaxdebiasError("give --source with --target, or --nbest")

    with open_output(output) as file, progress_bar("Scoring") as progress:
        translator = Translator.from_pretrained(
            model, source_lang=source_lang, target_lang=target_lang, revision=revision, dtype=dtype
        )
        kept = None if nbest is None else "original_log_prob"
        scored = translator.score_nbest(
            lists, layer=layer, head=head, keep_as=kept, progress=progress
        )
        native.write(scored, file)
