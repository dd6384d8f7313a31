"""`jaxdebias translate`."""

import sys
from typing import Annotated, Any, cast

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import progress_bar
from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.display import printable


def translate(
    model: options.Model,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    beam: options.Beam = None,
    method: options.Method = None,
    preset: Annotated[
        str | None, Option(help="quick, default or best: a method and a beam.")
    ] = None,
    input: Annotated[str, Option("--input", "-i", metavar="FILE", help="The source text.")] = "-",
    output: options.Output = "-",
    resume: Annotated[bool, Option("--resume", help="Go on from a run that was stopped.")] = False,
    nbest_out: options.NBestOut = None,
    nbest_format: options.NBestFormat = None,
    n_best: Annotated[int | None, Option(help="Save only this many of each list.")] = None,
    no_split: Annotated[bool, Option("--no-split", help="Translate each line whole.")] = False,
    no_protect: Annotated[
        bool, Option("--no-protect", help="Give the model tags, placeholders and layout as text.")
    ] = False,
    glossary: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Source terms and the target terms that they demand: TSV or CSV."
        ),
    ] = None,
    min_length: Annotated[int, Option(help="Tokens that must come before EOS.")] = 0,
    max_length: Annotated[int | None, Option(help="The most tokens, EOS included.")] = None,
    no_repeat_ngram_size: Annotated[int, Option(help="Repeat no n-gram of this size.")] = 0,
    ban: Annotated[
        list[str] | None, Option(metavar="WORD", help="Never use this one-token word. Repeatable.")
    ] = None,
    target_prefix: Annotated[
        str | None, Option(metavar="FILE", help="How each output must begin, line by line.")
    ] = None,
    stop: Annotated[str, Option(help="The stopping rule: standard or optimal.")] = "standard",
    patience: Annotated[float, Option(help="Wait for this many beams of finished outputs.")] = 1.0,
    samples: Annotated[int | None, Option(help="Draw so many samples, in place of a beam.")] = None,
    temperature: Annotated[float, Option(help="Of the samples.")] = 1.0,
    top_k: Annotated[int | None, Option(help="Sample among this many tokens.")] = None,
    top_p: Annotated[float | None, Option(help="Sample within this much probability.")] = None,
    epsilon: Annotated[float | None, Option(help="Sample among tokens at least so likely.")] = None,
    seed: Annotated[int, Option(help="Of the samples.")] = 0,
    ensemble: options.Ensemble = None,
    ensemble_weights: options.EnsembleWeights = None,
    prompt: options.Prompt = None,
    shard: options.Shard = False,
    match_model: options.MatchModel = None,
    length_predictor: options.LengthPredictor = None,
    fast: Annotated[
        bool | None, Option(help="Score only a shortlist of tokens. Approximate.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Sentences at a time for each worker.")] = None,
    memory_budget: Annotated[
        int | None, Option(metavar="MIB", help="Memory for batches, beside the weights.")
    ] = None,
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
) -> None:
    """Translate text, with one line of output for each line of input."""
    from jaxdebias.jobs import hosts
    from jaxdebias.jobs.results import Results
    from jaxdebias.scoring.method import as_method
    from jaxdebias.search.options import SearchKeywords
    from jaxdebias.text.glossary import Glossary
    from jaxdebias.translate.file_job import recorded_settings
    from jaxdebias.translate.length_predictor import LengthPredictor
    from jaxdebias.translate.match import DEFAULT_ENCODER
    from jaxdebias.translate.presets import choose_search
    from jaxdebias.translate.translator import Translator

    if n_best is not None and nbest_out is None:
        raise JaxdebiasError("--n-best has no effect without --nbest-out")
    settings: dict[str, Any] = {
        **({} if beam is None else {"beam_size": beam}),
        "n_best": n_best,
        "min_length": min_length,
        "max_length": max_length,
        "no_repeat_ngram_size": no_repeat_ngram_size,
        "stop": stop,
        "patience": patience,
        **({} if fast is None else {"fast": fast}),
        "samples": samples,
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "epsilon": epsilon,
        "seed": seed,
        "batch_size": batch_size,
        "memory_budget": None if memory_budget is None else memory_budget * 2**20,
    }
    chosen = None if method is None else as_method(method)
    # A bad option should not have to wait for the model.
    choose_search(preset, chosen, cast(SearchKeywords, settings))
    settings |= {key: value for key, value in (("method", chosen), ("preset", preset)) if value}
    settings["split"] = not no_split
    settings |= {"protect": False} if no_protect else {}
    if glossary is not None:
        settings["glossary"] = Glossary.of(glossary, encoding)
    if length_predictor is not None:
        settings["length_predictor"] = LengthPredictor.load(length_predictor)
    Results(output, nbest_out, nbest_format).check(
        [("the input", input), ("--length-predictor", length_predictor)]
    )
    if distributed or (coordinator, processes, process_id) != (None, None, None):
        hosts.connect(coordinator, processes, process_id)

    translator = Translator.from_pretrained(
        model,
        source_lang=source_lang,
        target_lang=target_lang,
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
        settings["banned_tokens"] = [_one_token(word, translator.token_ids(word)) for word in ban]
    if signature:
        recorded = recorded_settings(output, preset) if resume else {}
        print(printable(translator.signature(**recorded | settings)), file=sys.stderr)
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
            **settings,
        )


def _one_token(word: str, tokens: list[int]) -> int:
    if len(tokens) != 1:
        raise JaxdebiasError(
            f"--ban {word!r}: it is {len(tokens)} tokens for this model, and only single tokens "
            "can be banned"
        )
    return tokens[0]
