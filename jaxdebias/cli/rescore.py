"""`jaxdebias rescore`."""

import sys
from itertools import chain
from typing import Annotated

from typer import Argument

import jaxdebias as jd
from jaxdebias.cli import options
from jaxdebias.cli.groups import OtherLists
from jaxdebias.cli.options import file_option
from jaxdebias.display.escaping import printable
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.writing import check_no_overwrite


def rescore(
    nbest_file: Annotated[str, Argument(help="Our n-best file, or another decoder's.")],
    method: options.Method = None,
    source: options.Source = None,
    output: options.Output = "-",
    nbest_out: options.NBestOut = None,
    nbest_format: options.NBestFormat = None,
    fit: Annotated[str | None, file_option("Apply a saved C-HSR line.")] = None,
    save_fit: Annotated[str | None, file_option("Save the C-HSR line.")] = None,
    encoding: options.Encoding = "utf-8",
    signature: options.Signature = False,
    *,
    other_lists: OtherLists,
) -> None:
    """Rank any decoder's n-best lists anew, and print the best texts. Loads no model."""
    from jaxdebias.jobs import saved_lists
    from jaxdebias.jobs.results import Results
    from jaxdebias.lists.formats.detection import read_records
    from jaxdebias.lists.method_choice import choose_method
    from jaxdebias.lists.reranking import fit_corpus
    from jaxdebias.runtime.caches import keep_compiled_programs
    from jaxdebias.scoring.method import as_method

    join_subwords = other_lists.join_subwords
    records = read_records(nbest_file, encoding, other_lists.conventions, tokens=bool(nbest_out))
    if fit is not None and save_fit is not None:
        raise JaxdebiasError("--fit applies a line and --save-fit makes one, so give only one")
    chosen = None if method is None else as_method(method)
    line = None if fit is None else jd.LinearFit.load(fit)
    results = Results(output, nbest_out, nbest_format)
    inputs, saved_fit = [("--source", source), ("--fit", fit)], ("--save-fit", save_fit)
    results.check(inputs, [saved_fit])
    # Native lists lose nothing by being ranked anew, so they may replace themselves.
    replaceable = records.native and nbest_format in (None, "native") and not join_subwords
    lists_out = ("--nbest-out", None if replaceable else nbest_out)
    outputs = [("the output", output), saved_fit, lists_out]
    check_no_overwrite([("the n-best file", nbest_file)], outputs)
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
        chosen = choose_method(method, line, chain.from_iterable(passes()))
        if signature:
            flags = {"fit": fit, **vars(other_lists)}.items()
            given = "".join(f"|{k}:{v}" for k, v in flags if v is not None and v is not False)
            print(printable(f"method:{chosen}{given}|version:{jd.__version__}"), file=sys.stderr)
        results.write(saved_lists.rank(passes, chosen, line))
