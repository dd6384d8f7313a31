"""The length predictor's error on held-out text, beside that of a constant ratio."""

import warnings
from typing import Any

import numpy as np
import typer

import jaxdebias as jd
from benchmarks import multi30k
from benchmarks.common import MODEL, publish


def main(data: multi30k.Data = None, pairs: int = 8000) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    sources, targets = multi30k.text(data, "train")
    rows = []
    for name, model in (("t5-small", MODEL), ("Multi30k `tiny`", multi30k.model(data))):
        translator = jd.Translator.from_pretrained(model, source_lang="en", target_lang="de")
        predictor = translator.fit_length_predictor(sources[:pairs], targets[:pairs])
        errors = _errors(translator, predictor, *multi30k.text(data, multi30k.TEST))
        rows.append({"Mean absolute error, in tokens": name} | errors)
    publish("lengths", rows)


def _errors(
    translator: jd.Translator, predictor: jd.LengthPredictor, sources: list[str], targets: list[str]
) -> dict[str, Any]:
    nbest = translator.search(sources, beam_size=1, max_length=1, length_predictor=predictor)
    true = np.array([len(translator.token_ids(target)) + 1 for target in targets])
    guesses = {
        "Constant ratio": predictor.ratio * np.array([s.source_length for s in nbest]),
        "Predictor": np.array([segment.expected_length for segment in nbest]),
    }
    return {name: float(np.abs(guess - true).mean()) for name, guess in guesses.items()}


if __name__ == "__main__":
    typer.run(main)
