"""`jaxdebias score`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from jaxdebias.cli import options
from jaxdebias.cli.files import progress_bar
from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.formats.conventions import Conventions


def score(
    model: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="Gives the log-probabilities.")
    ] = None,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    source: options.Source = None,
    target: Annotated[str | None, Option(metavar="FILE", help="A target for each source.")] = None,
    nbest: Annotated[str | None, Option(metavar="FILE", help="Or lists of targets.")] = None,
    output: options.Output = "-",
    layer: Annotated[int | None, Option(help="Of the coverage. By default the last.")] = None,
    head: Annotated[int | None, Option(help="Of the coverage. By default their mean.")] = None,
    normalized_costs: options.NormalizedCosts = False,
    length_penalty: options.LengthPenalty = None,
    list_size: options.ListSize = None,
    log_base: options.LogBase = None,
    length_offset: options.LengthOffset = None,
    join_subwords: options.JoinSubwords = False,
    length_predictor: options.LengthPredictor = None,
    match_model: options.MatchModel = None,
    language_model: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="A decoder-only model, for the feature lm.")
    ] = None,
    ensemble: options.Ensemble = None,
    ensemble_weights: options.EnsembleWeights = None,
    prompt: options.Prompt = None,
    shard: options.Shard = False,
    devices: options.Devices = None,
    dtype: options.Dtype = "float32",
    revision: options.Revision = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Score given targets, and write them as a native n-best file."""
    from jaxdebias.features.match import Match
    from jaxdebias.hub import model_files
    from jaxdebias.jobs import saved_lists
    from jaxdebias.lists.formats import native
    from jaxdebias.lists.formats.detection import read_records
    from jaxdebias.text.writing import check_no_overwrite, open_output
    from jaxdebias.translate.length_predictor import LengthPredictor
    from jaxdebias.translate.translator import Translator

    if model is None:
        if nbest is None or not (match_model or language_model):
            raise JaxdebiasError("give --model, or --nbest with --match-model or --language-model")
        own = {"--ensemble": ensemble, "--prompt": prompt, "--revision": revision, "--layer": layer}
        own |= {"--head": head, "--length-predictor": length_predictor}
        for flag in (flag for flag, value in own.items() if value is not None):
            raise JaxdebiasError(f"{flag} has no effect without --model")
    conventions = Conventions(normalized_costs, length_penalty, list_size, log_base, length_offset)
    inputs = [("--source", source), ("--target", target), ("--length-predictor", length_predictor)]
    if nbest is not None and target is None:
        records = read_records(nbest, encoding, conventions)
        inputs += [] if records.native else [("--nbest", nbest)]  # Ours may replace themselves.
        given = saved_lists.open_lists(
            records, source, encoding=encoding, join_subwords=join_subwords
        )
    elif nbest is None and target is not None and source is not None:
        if conventions != Conventions() or join_subwords:
            raise JaxdebiasError("the options for other decoders' lists apply only to --nbest")
        given = saved_lists.open_pairs(source, target, encoding=encoding)
    else:
        raise JaxdebiasError("give --source with --target, or --nbest")
    names = filter(None, [model, match_model, language_model, *(ensemble or ())])
    files = [file for name in names for file in model_files(name)]
    check_no_overwrite([*inputs, *files], [("the output", output)])
    predictor = None if length_predictor is None else LengthPredictor.load(length_predictor)

    with given as passes, open_output(output) as file, progress_bar("Scoring", output) as progress:
        numbers, scorers = options.device_numbers(devices), dict[str, Any]()
        load = partial(Translator.from_pretrained, dtype=dtype, devices=numbers, shard=shard)
        translator = model and load(
            model,
            source_lang=source_lang,
            target_lang=target_lang,
            revision=revision,
            ensemble=ensemble or (),
            ensemble_weights=options.weights(ensemble_weights),
            prompt=prompt,
        )
        if match_model:
            scorers["match"] = Match.from_pretrained(match_model, dtype=dtype, devices=numbers)
        if language_model:
            scorers["lm"] = load(language_model).scorer(with_source=False)

        before, total = 0, sum(len(segment.hypotheses) for w in passes() for segment in w)
        for window in passes():
            if translator:
                window = translator.score_nbest(
                    window,
                    layer=layer,
                    head=head,
                    keep_as=None if nbest is None else "original_log_prob",
                    length_predictor=predictor,
                    progress=lambda done, _, before=before: progress(before + done, total),  # type: ignore[misc]
                )
            for name, scorer in scorers.items():
                window = window.with_feature(name, scorer)
            native.write(window, file)
            before += sum(len(segment.hypotheses) for segment in window)
            progress(before, total)
