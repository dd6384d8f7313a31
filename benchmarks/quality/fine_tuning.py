"""Fine-tune `t5-small` on Multi30k English-German, at the default settings but for the steps."""

import tempfile
import warnings

import typer

import jaxdebias as jd
from benchmarks import multi30k
from benchmarks.common import MODEL, publish
from benchmarks.timing import timed


def main(data: multi30k.Data = None, steps: int = 60) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    sources, references = multi30k.text(data, "val")

    def translated(model: str) -> list[str]:
        translator = jd.Translator.from_pretrained(
            model, source_lang="en", target_lang="de", dtype="auto"
        )
        return translator.search(sources, beam_size=4, method="length-norm").best_texts()

    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = timed(
            lambda: jd.train(
                *multi30k.text(data, "train"),
                valid_sources=sources[:100],
                valid_targets=references[:100],
                output=folder,
                init=MODEL,
                source_lang="en",
                target_lang="de",
                max_steps=steps,
            )
        )
        outputs = {"Before": translated(MODEL), f"After {steps} steps": translated(folder)}
    before, after = (
        {"Model": system.name, "BLEU": str(system.bleu), "chrF": str(system.chrf)}
        for system in jd.evaluate(outputs, references).systems
    )
    publish("fine-tuning", [before, after | {"Minutes": seconds / 60}])


if __name__ == "__main__":
    typer.run(main)
