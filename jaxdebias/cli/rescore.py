"""`jaxdebias rescore`."""

import sys
from itertools import chain
from typing import Annotated

from typer import Argument, Option

from jaxdebias import __version__
from jaxdebias.cli import options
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
    from jaxdebias.lists.formats.detection import read_records
    from jaxdebias.lists.formats.read_ahead import read_ahead

    records = read_records(
        nbest_file, encoding=encoding, normalized_costs=normalized_costs, tokens=bool(nbest_out)
    )
    if nbest_file != "-":
        records = records._replace(unsorted=read_ahead(records.unsorted))

    from jaxdebias.jobs import saved_lists
    from jaxdebias.jobs.results import Results
    from jaxdebias.lists.fit import LinearFit
    from jaxdebias.lists.nbest import default_method
    from jaxdebias.lists.reranking import fit_corpus
    from jaxdebias.runtime.caches import keep_compiled_programs
    from jaxdebias.scoring.method import as_method

    if fit is not None and save_fit is not None:
        raise JaxdebiasError("--fit applies a line and --save-fit makes one, so give only one")
    chosen = None if method is None else as_method(method)
    line = None if fit is None else LinearFit.load(fit)
    results = Results(output, nbest_out, nbest_format)
    results.check()
    keep_compiled_programs()
    with saved_lists.open_lists(
        records,
        source,
        encoding=encoding,
        join_subwords=join_subwords,
        winners_by=chosen if (nbest_out, fit, save_fit) == (None, None, None) else None,
    ) as passes:
        if save_fit is not None:
            line = fit_corpus(passes(), chosen or as_method("c-hsr"))
            line.save(save_fit)
        chosen = chosen or default_method(chain.from_iterable(passes()), line)
        if signature:
            flags = {"fit": fit, "costs": normalized_costs, "join_subwords": join_subwords}
            given = "".join(f"|{key}:{value}" for key, value in flags.items() if value)
            print(f"method:{chosen}{given}|version:{__version__}", file=sys.stderr)
        results.write(saved_lists.rank(passes, chosen, line))
