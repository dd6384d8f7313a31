"""How many sentences a second the host can feed to a device that costs nothing.

A first run records what the device returns for news sentences, and the timed runs get those answers
at once. All else is real: the text, the tokenizer, the batches of an accelerator, repair, the
reranking and the notices, on this CPU.
"""

import functools
import time
import warnings
from typing import Any
from unittest import mock

import jax
import typer

import jaxdebias as jd
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import in_turns, spread
from jaxdebias.search import engine, planning, programs


def main(data: Data = None, sentences: int = 1000, repeats: int = 7, model: str = MODEL) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    device, texts = jax.devices("cpu")[0], newstest(data, sentences)[0]
    translator = jd.Translator.from_pretrained(
        model, source_lang="en", target_lang="fr", dtype="int8"
    )
    translator.translate(texts[0])  # The model's profile is measured once, and is no part of this.
    one_worker = planning.accelerator_capacity([device], 2**32)._replace(workers=[device])
    rows = []
    for preset in ("quick", "default"):
        work = functools.partial(translator.translate, texts, preset=preset)
        with mock.patch.object(engine, "capacity_of", return_value=one_worker):
            replay = functools.partial(_replay, work, _record(work))
            seconds = in_turns({preset: replay}, repeats, time.process_time)[preset]
        rates = [len(texts) / each for each in seconds]
        rows.append({"Preset": preset, "Sentences a second of CPU time": spread(rates)})
    publish("host", rows)


def _record(work: Any) -> list[programs.Report]:
    reports, advance = [], programs.advance

    def recorded(*arguments: Any, **static: Any) -> Any:
        state, report = advance(*arguments, **static)
        reports.append(report)
        return state, report

    with mock.patch.object(programs, "advance", recorded):
        work()
    return reports


def _replay(work: Any, reports: list[programs.Report]) -> None:
    answers = iter(reports)

    def advance(*arguments: Any, **static: Any) -> Any:
        return None, next(answers)

    no_state = mock.Mock(eval_shape=programs.empty_state.eval_shape)
    with mock.patch.multiple(programs, advance=advance, empty_state=no_state):
        work()


if __name__ == "__main__":
    typer.run(main)
