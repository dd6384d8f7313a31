"""`jaxdebias translate`."""

import dataclasses
import inspect
import sys
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from jaxdebias.cli import options
from jaxdebias.cli.files import progress_bar
from jaxdebias.cli.groups import Loading
from jaxdebias.cli.options import file_option
from jaxdebias.display.escaping import printable
from jaxdebias.documents.formats import FORMATS, format_of
from jaxdebias.errors import JaxdebiasError
from jaxdebias.keywords import descriptions
from jaxdebias.translate.options import FileOptions, Options

_OWN_FLAGS = {
    "beam_size": options.Beam,
    "method": options.Method,
    "length_predictor": options.LengthPredictor,
    "keep": Annotated[
        list[str] | None, Option(metavar="REGEX", help="Leave its matches unchanged. Repeatable.")
    ],
    "glossary": Annotated[str | None, file_option("Source words and their targets: TSV or CSV.")],
    "required": Annotated[
        list[str] | None, Option(metavar="PHRASE", help="Each line must hold it. Repeatable.")
    ],
    "forbidden": Annotated[
        list[str] | None, Option(metavar="PHRASE", help="No line may hold it. Repeatable.")
    ],
    "translation_memory": Annotated[
        list[str] | None,
        file_option("Past translations: TSV, CSV, TMX, PO, MO or XLIFF. Repeatable."),
    ],
    "metric": options.Metric,
    "stop": Annotated[str, Option(help="The stopping rule: standard or optimal.")],
    "memory_budget": Annotated[
        int | None, Option(metavar="MIB", help="Memory for batches, beside the weights.")
    ],
}
"""Options whose flag is not simply made from their field."""
_NO_FLAG = ("details", "review", "source_lang", "target_lang")
"""These have none, or one that is declared elsewhere."""
_PLAIN_TYPES = [each for kind in (bool, int, float, str) for each in (kind, kind | None)]


def _flags() -> Iterator[tuple[str, Any, Any]]:
    """A flag for each field of `Options` that is a number, a word or a switch, or has its own."""
    fields = inspect.signature(Options).parameters
    for name, text in descriptions(Options).items():
        kind, default = fields[name].annotation, fields[name].default
        if name in _OWN_FLAGS:
            yield name, _OWN_FLAGS[name], default
        elif kind in _PLAIN_TYPES and name not in _NO_FLAG:
            flag = Option(help=" ".join(text.replace("`", "").split()))
            yield name, Annotated[kind | None, flag], default


_OptionFlags: Any = dataclasses.make_dataclass("OptionFlags", list(_flags()))


_HELP_SECTIONS = {
    "Common options": "model source_lang target_lang input output dtype preset resume help",
    "Your text": "format encoding split protect keep glossary translation_memory table_encoding "
    "required forbidden ban target_prefix",
    "Checks and saved lists": "repair review metric match_model nbest_out nbest_format n_best "
    "signature",
    "Search": "method beam_size fast min_length max_length no_repeat_ngram_size length_predictor "
    "stop patience exact",
    "Sampling": "samples temperature top_k top_p epsilon seed",
    "Model": "revision ensemble ensemble_weights prompt profile",
    "Devices and hosts": "devices shard batch_size memory_budget distributed coordinator "
    "processes process_id",
}


class SectionedCommand(TyperCommand):
    """Lists the options in sections, with the common ones first."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {option.name: option.get_help_record(ctx) for option in self.get_params(ctx)}
        for title, names in _HELP_SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([records.pop(name) for name in names.split()])
        if records:
            with formatter.section("Other options"):
                formatter.write_dl(list(records.values()))


def translate(
    model: options.Model,
    loading: Loading,
    flags: _OptionFlags,
    input: Annotated[str, Option("--input", "-i", metavar="FILE", help="The source text.")] = "-",
    output: options.Output = "-",
    resume: Annotated[bool, Option("--resume", help="Go on from a run that was stopped.")] = False,
    nbest_out: options.NBestOut = None,
    nbest_format: options.NBestFormat = None,
    review: Annotated[
        str | None, file_option("Also review the output: .html, or JSON lines.")
    ] = None,
    ban: Annotated[
        list[str] | None, Option(metavar="WORD", help="Never use this one-token word. Repeatable.")
    ] = None,
    target_prefix: Annotated[
        str | None, file_option("How each output must begin, line by line.")
    ] = None,
    match_model: options.MatchModel = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Share the input among a Slurm job's or pod's hosts.")
    ] = False,
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Or join by hand: where process 0 listens.")
    ] = None,
    processes: Annotated[int | None, Option(min=1, help="With --coordinator: how many.")] = None,
    process_id: Annotated[int | None, Option(min=0, help="With --coordinator: which.")] = None,
    format: Annotated[
        str | None, Option(help=f"{', '.join(FORMATS)}. By default, the input's name decides.")
    ] = None,
    encoding: options.Encoding = "utf-8",
    table_encoding: Annotated[
        str, Option(help="Of a glossary or a translation memory in TSV or CSV.")
    ] = "utf-8",
    signature: options.Signature = False,
) -> None:
    """Translate plain text line by line, or a catalogue, XLIFF, Markdown, HTML or subtitles."""
    from jaxdebias.features.match import DEFAULT_ENCODER
    from jaxdebias.jobs import hosts
    from jaxdebias.jobs.results import Results
    from jaxdebias.translate.file_job import recorded_settings
    from jaxdebias.translate.length.predictor import LengthPredictor

    keywords = vars(flags)
    if keywords["n_best"] is not None and nbest_out is None:
        raise JaxdebiasError("--n-best has no effect without --nbest-out")
    if keywords["memory_budget"] is not None:
        keywords["memory_budget"] *= 2**20
    if (predictor := keywords["length_predictor"]) is not None:
        keywords["length_predictor"] = LengthPredictor.load(predictor)
    # A bad option or output should not have to wait for the model.
    asked = FileOptions(resume=resume, review=review, table_encoding=table_encoding, **keywords)
    checked = asked.completed()
    keywords |= {"glossary": checked.glossary, "method": keywords["method"] and checked.method}
    Results(output, nbest_out, nbest_format).check(
        [("the input", input), ("--length-predictor", predictor)]
    )
    if not resume:  # A stopped run may have read it by lines.
        format_of(input, format)
    if distributed or (coordinator, processes, process_id) != (None, None, None):
        hosts.connect(coordinator, processes, process_id)

    translator = loading.load(model, match_model=match_model or DEFAULT_ENCODER)
    if ban:
        keywords["banned_tokens"] = [_one_token(word, translator.token_ids(word)) for word in ban]
    if signature:
        recorded = recorded_settings(asked, output)
        recorded.pop("format", None)
        line = translator.signature(**keywords | recorded, review=bool(review))
        print(printable(line), file=sys.stderr)
    with progress_bar("Translating", output) as progress:
        translator.translate_file(
            input,
            output,
            resume=resume,
            nbest_out=nbest_out,
            nbest_format=nbest_format,
            review=review,
            prefix_file=target_prefix,
            format=format,
            encoding=encoding,
            table_encoding=table_encoding,
            progress=progress,
            **keywords,
        )


def _one_token(word: str, tokens: list[int]) -> int:
    if len(tokens) != 1:
        raise JaxdebiasError(
            f"--ban {word!r}: it is {len(tokens)} tokens for this model, and only single tokens "
            "can be banned. --forbidden takes any phrase"
        )
    return tokens[0]
