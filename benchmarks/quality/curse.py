"""Decode again the sentences whose winner is empty in given wide lists, raw and with each cure."""

from pathlib import Path
from statistics import mean
from typing import Annotated

import typer

import jaxdebias as jd
from benchmarks.common import MODEL, RESULTS, publish
from jaxdebias.evaluation.tuning import saved_search
from jaxdebias.text.reading import read_text

_COVERAGE = "cs:alpha=0.6,beta=0.3"


def main(
    lists: Annotated[Path, typer.Argument(help="Native En-Fr lists, such as CTranslate2's.")],
    reference: Path,
    model: str = MODEL,
) -> None:
    given = zip(jd.NBest.load(lists).rescore("raw"), read_text(reference), strict=True)
    cursed, references = zip(*((s, r) for s, r in given if not s.hypotheses[0].text), strict=True)
    sources, beam = [s.source for s in cursed], max(len(s.hypotheses) for s in cursed)

    translator = jd.Translator.from_pretrained(model, source_lang="en", target_lang="fr")
    raw, steered = (
        saved_search(translator, sources, RESULTS / "lists", beam_size=beam, method=method)
        for method in ("raw", _COVERAGE)
    )
    in_common = mean(
        len({h.tokens for h in ours.hypotheses} & {h.tokens for h in theirs.hypotheses}) / beam
        for ours, theirs in zip(raw, cursed, strict=True)
    )
    report = jd.evaluate(
        {"raw": raw, "s-hsr": raw.rescore("s-hsr"), _COVERAGE: steered}, references
    )
    rows = [
        {"Method": s.name, "Sentences": report.lines, "Empty": s.empty, "Copied": s.copied}
        | {
            "BLEU": s.bleu.value,
            "Given lists found": f"{in_common:.1%}" if s.name == "raw" else None,
        }
        for s in report.systems
    ]
    publish("curse", rows)


if __name__ == "__main__":
    typer.run(main)
