"""`jaxdebias translate`."""

import inspect
import sys
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import progress_bar
from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.display import printable
from jaxdebias.translate.keywords import descriptions
from jaxdebias.translate.options import FileOptions, Options

_OWN_FLAGS = {
    "source_lang": options.SourceLang,
    "target_lang": options.TargetLang,
    "beam_size": options.Beam,
    "method": options.Method,
    "length_predictor": options.LengthPredictor,
    "keep": Annotated[
        list[str] | None, Option(metavar="REGEX", help="Leave its matches unchanged. Repeatable.")
    ],
    "glossary": Annotated[
        str | None, Option(metavar="FILE", help="Source words and their targets: TSV or CSV.")
    ],
    "required": Annotated[
        list[str] | None, Option(metavar="PHRASE", help="Each line must hold it. Repeatable.")
    ],
    "forbidden": Annotated[
        list[str] | None, Option(metavar="PHRASE", help="No line may hold it. Repeatable.")
    ],
    "stop": Annotated[str, Option(help="The stopping rule: standard or optimal.")],
    "memory_budget": Annotated[
        int | None, Option(metavar="MIB", help="Memory for batches, beside the weights.")
    ],
}
"""Options whose flag is not simply made from their field."""
_PLAIN_TYPES = [each for kind in (bool, int, float, str) for each in (kind, kind | None)]


def translate(
    model: options.Model,
    input: Annotated[str, Option("--input", "-i", metavar="FILE", help="The source text.")] = "-",
    output: options.Output = "-",
    resume: Annotated[bool, Option("--resume", help="Go on from a run that was stopped.")] = False,
    nbest_out: options.NBestOut = None,
    nbest_format: options.NBestFormat = None,
    ban: Annotated[
        list[str] | None, Option(metavar="WORD", help="Never use this one-token word. Repeatable.")
    ] = None,
    target_prefix: Annotated[
        str | None, Option(metavar="FILE", help="How each output must begin, line by line.")
    ] = None,
    ensemble: options.Ensemble = None,
    ensemble_weights: options.EnsembleWeights = None,
    prompt: options.Prompt = None,
    shard: options.Shard = False,
    match_model: options.MatchModel = None,
    devices: options.Devices = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Share the input among a Slurm job's or pod's hosts.")
    ] = False,
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Or join by hand: where process 0 listens.")
    ] = None,
    processes: Annotated[int | None, Option(min=1, help="With --coordinator: how many.")] = None,
    process_id: Annotated[int | None, Option(min=0, help="With --coordinator: which.")] = None,
    dtype: options.Dtype = "float32",
    revision: options.Revision = None,
    encoding: options.Encoding = "utf-8",
    signature: options.Signature = False,
    **keywords: Any,
) -> None:
    """Translate text, with one line of output for each line of input."""
    from jaxdebias.features.match import DEFAULT_ENCODER
    from jaxdebias.jobs import hosts
    from jaxdebias.jobs.results import Results
    from jaxdebias.translate.file_job import recorded_settings
    from jaxdebias.translate.length_predictor import LengthPredictor
    from jaxdebias.translate.translator import Translator

    if keywords["n_best"] is not None and nbest_out is None:
        raise JaxdebiasError("--n-best has no effect without --nbest-out")
    if keywords["memory_budget"] is not None:
        keywords["memory_budget"] *= 2**20
    if (predictor := keywords["length_predictor"]) is not None:
        keywords["length_predictor"] = LengthPredictor.load(predictor)
    # A bad option or output should not have to wait for the model.
    checked = FileOptions(resume=resume, encoding=encoding, **keywords)
    keywords |= {"glossary": checked.glossary, "method": keywords["method"] and checked.method}
    Results(output, nbest_out, nbest_format).check(
        [("the input", input), ("--length-predictor", predictor)]
    )
    if distributed or (coordinator, processes, process_id) != (None, None, None):
        hosts.connect(coordinator, processes, process_id)

    translator = Translator.from_pretrained(
        model,
        source_lang=checked.source_lang,
        target_lang=checked.target_lang,
        revision=revision,
        dtype=dtype,
        devices=options.device_numbers(devices),
        ensemble=ensemble or (),
        ensemble_weights=options.weights(ensemble_weights),
        prompt=prompt,
        shard=shard,
        match_model=match_model or DEFAULT_ENCODER,
    )
    if ban:
        keywords["banned_tokens"] = [_one_token(word, translator.token_ids(word)) for word in ban]
    if signature:
        line = translator.signature(**keywords | recorded_settings(checked, output))
        print(printable(line), file=sys.stderr)
    with progress_bar("Translating", output) as progress:
        translator.translate_file(
            input,
            output,
            resume=resume,
            nbest_out=nbest_out,
            nbest_format=nbest_format,
            prefix_file=target_prefix,
            encoding=encoding,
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


def _flags() -> Iterator[inspect.Parameter]:
    """A flag for each field of `Options` that is a number, a word or a switch, or has its own."""
    described, fields = descriptions(Options), inspect.signature(Options).parameters
    for name, field in ((name, fields[name]) for name in described if name != "details"):
        if name in _OWN_FLAGS:
            yield field.replace(annotation=_OWN_FLAGS[name])
        elif field.annotation in _PLAIN_TYPES:
            flag = Option(help=" ".join(described[name].replace("`", "").split()))
            yield field.replace(annotation=Annotated[field.annotation | None, flag])


# Typer reads the flags from the signature, where those of the options replace `**keywords`.
_model, *_others, _ = inspect.signature(translate).parameters.values()
_all = [each.replace(kind=each.KEYWORD_ONLY) for each in (_model, *_flags(), *_others)]
vars(translate)["__signature__"] = inspect.Signature(_all)
