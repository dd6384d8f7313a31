"""`jaxdebias rescore`."""

import sys
from typing import Annotated

from typer import Argument, Option

from jaxdebias import __version__
from jaxdebias.cli import options
from jaxdebias.cli.files import load_lists, results
from jaxdebias.errors import JaxdebiasError


def rescore(
    nbest_file: Annotated[str, Argument(help="Native, Moses, Marian, Nematus or fairseq.")],
    method: options.Method = None,
    source: options.Source = None,
    output: options.Output = "-",
    nbest_out: options.NBestOut = None,
    nbest_format: options.NBestFormat = None,
    fit: Annotated[str | None, Option(metavar="FILE", help="Apply a saved C-HSR line.")] = None,
    save_fit: Annotated[str | None, Option(metavar="FILE", help="Save the C-HSR line.")] = None,
    normalized_costs: options.NormalizedCosts = False,
    join_subwords: options.JoinSubwords = False,
    encoding: options.Encoding = "utf-8",
    signature: options.Signature = False,
) -> None:
    """Rank any decoder's n-best lists anew, and print the best texts. Loads no model."""
    from jaxdebias.formats.fit import LinearFit
    from jaxdebias.scoring.method import as_method

    if fit is not None and save_fit is not None:
        raise JaxdebiasError("--fit applies a line and --save-fit makes one, so give only one")
    chosen = None if method is None else as_method(method)
    line = None if fit is None else LinearFit.load(fit)
    with results(output, nbest_out, nbest_format) as write:
        nbest = load_lists(
            nbest_file,
            source,
            encoding=encoding,
            normalized_costs=normalized_costs,
            join_subwords=join_subwords,
        )
        if save_fit is not None:
            line = nbest.fit(chosen or "c-hsr")
            line.save(save_fit)
        ranked = nbest.rescore(chosen, fit=line)
        if signature:
            spec = next((segment.method for segment in ranked if segment.method), chosen)
            flags = {"fit": fit, "costs": normalized_costs, "join_subwords": join_subwords}
            given = "".join(f"|{key}:{value}" for key, value in flags.items() if value)
            print(f"method:{spec}{given}|version:{__version__}", file=sys.stderr)
        write(ranked)
