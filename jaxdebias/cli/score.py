"""`jaxdebias score`."""

from typing import Annotated, Any

from typer import Option

import jaxdebias as jd
from jaxdebias.cli import options
from jaxdebias.cli.files import check_output, progress_bar
from jaxdebias.cli.groups import Loading, OtherLists
from jaxdebias.cli.options import file_option, model_option
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.writing import open_output


def score(
    model: Annotated[str | None, model_option("Gives the log-probabilities.")] = None,
    source: options.Source = None,
    target: Annotated[str | None, file_option("A target for each source.")] = None,
    nbest: Annotated[str | None, file_option("Or lists of targets.")] = None,
    output: options.Output = "-",
    layer: Annotated[int | None, Option(help="Of the coverage. By default the last.")] = None,
    head: Annotated[int | None, Option(help="Of the coverage. By default their mean.")] = None,
    length_predictor: options.LengthPredictor = None,
    match_model: options.MatchModel = None,
    language_model: Annotated[str | None, model_option("Decoder-only, for the feature lm.")] = None,
    metric: options.Metric = None,
    encoding: options.Encoding = "utf-8",
    *,
    loading: Loading,
    other_lists: OtherLists,
) -> None:
    """Score given targets, and write them as a native n-best file."""
    from jaxdebias.jobs import saved_lists
    from jaxdebias.lists.formats import native
    from jaxdebias.lists.formats.detection import read_records

    if model is None:
        if not (metric or (nbest is not None and (match_model or language_model))):
            raise JaxdebiasError(
                "give --model or --metric, or --nbest with --match-model or --language-model"
            )
        own = {f"--{name}": getattr(loading, name) for name in ("ensemble", "prompt", "revision")}
        own |= {"--layer": layer, "--head": head, "--length-predictor": length_predictor}
        if idle := [flag for flag, value in own.items() if value is not None]:
            raise JaxdebiasError(f"{idle[0]} has no effect without --model")
    inputs = [("--source", source), ("--target", target), ("--length-predictor", length_predictor)]
    if nbest is not None and target is None:
        records = read_records(nbest, encoding, other_lists.conventions)
        inputs += [] if records.native else [("--nbest", nbest)]  # Our own may be replaced.
        given = saved_lists.open_lists(
            records, source, encoding=encoding, join_subwords=other_lists.join_subwords
        )
    elif nbest is None and target is not None and source is not None:
        other_lists.refuse()
        given = saved_lists.open_pairs(source, target, encoding=encoding)
    else:
        raise JaxdebiasError("give --source with --target, or --nbest")
    models = [model, match_model, language_model, metric, *(loading.ensemble or ())]
    check_output(output, inputs, models)
    predictor = None if length_predictor is None else jd.LengthPredictor.load(length_predictor)

    with given as passes, open_output(output) as file, progress_bar("Scoring", output) as progress:
        translator, scorers = model and loading.load(model), dict[str, Any]()
        if match_model:
            dtype, devices = loading.dtype, loading.device_numbers
            scorers["match"] = jd.Match.from_pretrained(match_model, dtype=dtype, devices=devices)
        if metric:
            scorers["metric"] = loading.load_metric(metric)
        if language_model:
            plain = Loading(dtype=loading.dtype, devices=loading.devices, shard=loading.shard)
            scorers["lm"] = plain.load(language_model).scorer(with_source=False)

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
