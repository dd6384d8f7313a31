"""How many sentences a second the host can feed to a device that costs nothing.

A first run records what the device returns, and the timed runs get those answers at once. All else
is real: the text, the tokenizer, the batches of an accelerator, and the reranking, on this CPU.
"""

import dataclasses
import functools
import warnings
from typing import Any
from unittest import mock

import jax
import numpy as np
import typer

import jaxdebias as jd
from benchmarks import workload
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import spread, timed
from jaxdebias.models.checkpoints.load import arithmetic_for, load_checkpoint
from jaxdebias.models.checkpoints.weights import filled_model
from jaxdebias.models.config import StackConfig, TransformerConfig
from jaxdebias.models.encoder_decoder import EncoderDecoder
from jaxdebias.scoring.method import DEFAULT_METHOD
from jaxdebias.search import engine, planning, programs
from jaxdebias.translate.presets import PRESETS

_CASES = ((4, "raw"), (PRESETS["default"].beam_size, DEFAULT_METHOD))


def main(data: Data = None, sentences: int = 1000, repeats: int = 5) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    device = jax.devices("cpu")[0]
    stack = StackConfig(vocab_size=512, layers=1, heads=1, head_width=16, hidden_width=16)
    config = TransformerConfig(
        width=16, encoder=stack, decoder=stack, max_positions=512, output_bias=True
    )
    config = dataclasses.replace(config, **arithmetic_for("float32", device))
    model = EncoderDecoder(filled_model(config, _eager_to_end, device))
    translator = jd.Translator(load_checkpoint(MODEL)._replace(model=model), [device], "en", "fr")
    one_worker = planning.accelerator_capacity([device], 2**33)._replace(workers=[device])
    rows = []
    for beam, method in _CASES:
        length = {"min_length": workload.OUTPUT_LENGTH, "max_length": 2 * workload.OUTPUT_LENGTH}
        texts = newstest(data, sentences)[0]
        work = functools.partial(
            translator.translate, texts, beam_size=beam, method=method, **length
        )
        with mock.patch.object(engine, "capacity_of", return_value=one_worker):
            reports = _record(work)
            rates = [sentences / _replay(work, reports) for _ in range(repeats)]
        rows.append({"Beam": beam, "Method": method, "Sentences a second": spread(rates)})
    publish("host", rows)


def _eager_to_end(path: str, shape: tuple[int, ...]) -> np.ndarray:
    """Random weights that write EOS as soon as they may, since real outputs end by themselves."""
    weights = workload.random_weights(path, shape)
    if path == "output_bias":
        weights[:3] = -100, 100, -100  # T5's padding, EOS and unknown token.
    return weights


def _record(work: Any) -> list[programs.Report]:
    reports, advance = [], programs.advance

    def recorded(*arguments: Any, **static: Any) -> Any:
        state, report = advance(*arguments, **static)
        reports.append(report)
        return state, report

    with mock.patch.object(programs, "advance", recorded):
        work()
    return reports


def _replay(work: Any, reports: list[programs.Report]) -> float:
    answers = iter(reports)

    def advance(*arguments: Any, **static: Any) -> Any:
        return None, next(answers)

    no_state = mock.Mock(eval_shape=programs.empty_state.eval_shape)
    with mock.patch.multiple(programs, advance=advance, empty_state=no_state):
        return timed(work)[0]


if __name__ == "__main__":
    typer.run(main)
