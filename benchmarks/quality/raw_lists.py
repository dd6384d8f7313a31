"""`rescore` with no method on another decoder's raw wide lists, against its own beam 4."""

import warnings
from pathlib import Path

import typer

import jaxdebias as jd
from benchmarks.common import publish
from jaxdebias.files.reading import read_text
from jaxdebias.scoring.guard import holds_no_translation


def main(narrow: Path, wide: Path, source: Path, reference: Path) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    sources, references = read_text(source), read_text(reference)
    few, many = (jd.NBest.load(path).with_sources(sources) for path in (narrow, wide))
    outputs = {
        "Narrow, by length-norm": few.rescore("length-norm").best_texts(),
        "Wide, with no method": many.rescore().best_texts(),
    }
    usable = [
        s.id
        for s in many
        if not holds_no_translation((h.text for h in s.hypotheses), sources[s.id], None)
    ]
    rows = [
        {"Lists": len(lines), "System": s.name, "BLEU": str(s.bleu), "chrF": str(s.chrf)}
        for lines in (range(len(sources)), usable)
        for s in jd.evaluate(
            {name: [texts[n] for n in lines] for name, texts in outputs.items()},
            [references[n] for n in lines],
        ).systems
    ]
    publish("raw-lists", rows)


if __name__ == "__main__":
    typer.run(main)
