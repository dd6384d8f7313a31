"""`jaxdebias diagnose`."""

import json
from typing import Annotated

from typer import Argument, Option

from jaxdebias.cli import options
from jaxdebias.cli.files import read_systems
from jaxdebias.cli.groups import Loading, OtherLists


def diagnose(
    systems: Annotated[
        list[str] | None, Argument(help="Output files. Each is compared with the first.")
    ] = None,
    nbest: Annotated[
        list[str] | None, Option(metavar="FILE", help="A system's n-best lists. Repeatable.")
    ] = None,
    reference: Annotated[
        list[str] | None, Option("--reference", "-r", metavar="FILE", help="Repeat it for several.")
    ] = None,
    source: options.Source = None,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="Scores the outputs and the references.")
    ] = None,
    method: Annotated[str, Option(metavar="SPEC", help="The HSR whose fits to show.")] = "s-hsr",
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write an HTML page.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every row as a JSON line.")] = False,
    tokenize: options.Tokenize = None,
    encoding: options.Encoding = "utf-8",
    *,
    loading: Loading,
    other_lists: OtherLists,
) -> None:
    """Search errors and model errors, quality by length, changed lines, and HSR's fits."""
    from jaxdebias.diagnosis.diagnose import diagnose
    from jaxdebias.files.reading import read_text
    from jaxdebias.files.writing import check_no_overwrite, check_writable
    from jaxdebias.hub import model_files

    if output is not None:
        given = [*(systems or ()), *(nbest or ()), *(reference or ()), source]
        inputs = [*(("an input", path) for path in given), *(model_files(model) if model else ())]
        check_no_overwrite(inputs, [("the output", output)])
        check_writable(output)
    result = diagnose(
        read_systems(systems, nbest, other_lists, encoding),
        [read_text(path, encoding) for path in reference] if reference else None,
        sources=None if source is None else read_text(source, encoding),
        translator=loading.load(model) if model else None,
        method=method,
        target_lang=loading.target_lang,
        tokenize=tokenize,
    )
    if output is not None:
        result.save(output)
    if as_json:
        print("\n".join(map(json.dumps, result.records())))
    elif output is None:
        print(result)
