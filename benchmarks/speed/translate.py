"""The call that users make, from text to text, beside CTranslate2 in int8 at beam 4.

To hold both sides to AVX2, set JAXDEBIAS_KERNELS=avx2 and CT2_FORCE_CPU_ISA=AVX2. On an Intel
processor CTranslate2 multiplies with MKL, which obeys only MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import functools
import os
import statistics
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import jax
import typer

import jaxdebias as jd
from benchmarks import peers, workload
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import in_turns, ratio, spread, timed
from jaxdebias.checkpoints.load import load_checkpoint

_BEAM = 4
_LIMITS = ("JAXDEBIAS_KERNELS", "CT2_FORCE_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS")


def main(
    data: Data = None,
    sentences: int = 160,
    calls: Annotated[
        str, typer.Option(help="Presets; raw, `search` at beam 4; or review, the default with it.")
    ] = "default,quick,raw",
    batches: Annotated[str, typer.Option(help="The peer gets the best of these.")] = "16,32,64",
    repeats: int = 3,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    texts, checkpoint = newstest(data, sentences)[0], load_checkpoint(MODEL, dtype="int8")
    translator = jd.Translator(checkpoint, jax.devices(), "en", "fr")
    tokenized = functools.partial(workload.of_text, MODEL, checkpoint, texts, "en", "fr")
    decode = peers.ctranslate2(tokenized(), "int8", as_shipped=True)

    def theirs(batch: int) -> list[str]:
        return checkpoint.tokenizer.target.decode_all(decode(tokenized().sources, _BEAM, batch))

    def ours(call: str) -> object:
        if call == "raw":
            return translator.search(texts, beam_size=_BEAM)
        if call == "review":
            return translator.translate(texts, review=True)
        return translator.translate(texts, preset=call)

    works: dict[str, Callable[[], object]] = {
        call: functools.partial(ours, call) for call in calls.split(",")
    }
    first = {name: timed(work)[0] for name, work in works.items()}
    setups = [functools.partial(theirs, int(batch)) for batch in batches.split(",")]
    best = min(setups, key=lambda work: timed(work)[0]) if len(setups) > 1 else setups[0]
    peer = f"CTranslate2, batch {best.args[0]}"
    seconds = in_turns({peer: best, **works}, repeats)

    rows: list[dict[str, Any]] = [
        {
            "Call": name,
            "Sentences a second": spread([sentences / time for time in times]),
            "Speed over the peer's": ratio(seconds[peer], times),
            "First call's extra seconds": round(first[name] - statistics.median(times))
            if name in first
            else None,
        }
        for name, times in seconds.items()
    ]
    publish("-".join(["translate", *(name for name in _LIMITS if name in os.environ)]), rows)


if __name__ == "__main__":
    typer.run(main)
