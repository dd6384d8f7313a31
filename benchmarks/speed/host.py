"""How many sentences a second the host can feed to a device that costs nothing.

A first run records what the device returns for news sentences, and the timed runs get those answers
at once. All else is real: the text, the tokenizer, the batches of an accelerator, repair, the
reranking and the notices, on this CPU.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import numpy as np
import typer

import jaxdebias as jd
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import in_turns, spread
from jaxdebias.search import engine, planning, programs
from jaxdebias.translate.forced import forward as forced_pass


def main(
    data: Data = None, sentences: int = 1000, repeats: int = 7, preset: str = "default"
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    device, texts = jax.devices("cpu")[0], newstest(data, sentences)[0]
    translator = jd.Translator.from_pretrained(
        MODEL, source_lang="en", target_lang="fr", dtype="int8"
    )
    one_worker = planning.accelerator_capacity([device], 2**32)._replace(workers=[device])
    with mock.patch.object(engine, "capacity_of", return_value=one_worker):
        replay = _recorded(lambda: translator.translate(texts, preset=preset))
        row: dict[str, str] = {"Preset": preset}
        for name, clock in (("a second", time.perf_counter), ("a CPU second", time.process_time)):
            seconds = in_turns({preset: replay}, repeats, clock)[preset]
            row[f"Sentences {name}"] = spread([len(texts) / each for each in seconds])
    publish("host", [row])


def _recorded(work: Callable[[], object]) -> Callable[[], None]:
    """Do the work once. The function that this returns does it again, with no model."""
    reports, passes = list[programs.Report](), dict[bytes, Any]()
    advance, force = programs.advance, forced_pass._forced_pass

    def noting_advance(*arguments: Any, **static: Any) -> Any:
        state, report = advance(*arguments, **static)
        reports.append(report)
        return state, report

    def remembering_force(model: Any, source: Any, mask: Any, trees: Any, **static: Any) -> Any:
        key = b"".join(np.asarray(each).tobytes() for each in (source, *trees))
        if key not in passes:
            passes[key] = force(model, source, mask, trees, **static)
        return passes[key]

    def replay() -> None:
        answers = iter(reports)
        no_state = mock.Mock(eval_shape=programs.empty_state.eval_shape)

        def no_step(*arguments: Any, **static: Any) -> Any:
            return None, next(answers)

        with mock.patch.multiple(programs, advance=no_step, empty_state=no_state), forcing:
            work()

    forcing = mock.patch.object(forced_pass, "_forced_pass", remembering_force)
    with mock.patch.object(programs, "advance", noting_advance), forcing:
        work()
    return replay


if __name__ == "__main__":
    typer.run(main)
