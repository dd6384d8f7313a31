"""Count the clauses that a model leaves out of hard sources, with repair and without.

Each source runs clauses together with no punctuation. A clause counts as left out if the output
holds under a third of what the model writes for it alone, in character 5-grams that no other clause
has. The guests' remarks are model-written. On news, repair should have nothing to do.
"""

import random
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import regex
import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import MODEL, RESULTS, publish
from jaxdebias.files.reading import read_text

_OF_REPAIR = ("repaired", "omission", "hallucination")
_REMARKS = {
    "dev": "lovely room, cold breakfast, parking costs extra, friendly staff, noisy street, "
    "small bathroom, great view, slow lift, clean towels, hard bed, close to the beach, "
    "no hot water, good coffee, expensive bar",
    "test": "spacious room, dirty carpet, helpful reception, thin walls, broken shower, "
    "nice garden, late check in, cheap beer, weak signal, far from the station, excellent dinner, "
    "tiny pool, old furniture, quiet at night, rude waiter, free bicycles",
}


def main(
    data: Annotated[Path, typer.Argument(help="A folder with wmt/ and ntrex/.")],
    split: corpora.Split = "test",
    sources: Annotated[int, typer.Option(help="Of each kind. They are English.")] = 40,
    news: int = 300,
    model: str = MODEL,
    source_lang: Annotated[str, typer.Option("--from")] = "en",
    to: Annotated[str, typer.Option(help="The languages.")] = "fr,de",
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    cases = _run_ons(corpora.news(data / "wmt", split, "fr", 3003), split, sources)
    lines = read_text(data / f"ntrex/{split}.{source_lang}")
    lines, rows = random.Random(0).sample(lines, min(news, len(lines))), []
    for language in to.split(","):
        translator = jd.Translator.from_pretrained(
            model, source_lang=source_lang, target_lang=language, dtype="int8"
        )
        restored = _restored(translator, cases) if sources else {}
        rows.append({"Language": language, **restored, **_on_news(translator, lines)})
    publish("repair", rows)


def _run_ons(corpus: corpora.Corpus, split: str, count: int) -> dict[str, list[list[str]]]:
    """The clauses of each source, by its kind."""
    short = [text for text in corpus.sources if 4 <= len(text.split()) <= 12][:150]
    kinds = {
        "2 to 4 sentences": ([text.strip('.?!"') for text in short], 2, 4),
        "8 to 12 in lower case": (list(map(_bare, short)), 8, 12),
        "Guests' remarks": (_REMARKS[split].split(", "), 3, 5),
    }
    rng = random.Random(0)
    return {
        kind: [rng.sample(clauses, rng.randint(least, most)) for _ in range(count)]
        for kind, (clauses, least, most) in kinds.items()
    }


def _left_out(alone: Sequence[str], output: str) -> list[bool]:
    """For each clause whose translation is long enough to tell, whether the output lacks it."""
    grams, written = list(map(_grams, alone)), _grams(output)
    telling = (own.difference(*(other for other in grams if other is not own)) for own in grams)
    return [len(own & written) < len(own) / 3 for own in telling if len(own) >= 8]


def _bare(text: str) -> str:
    return " ".join(regex.findall(r"\w+(?:['’-]\w+)*", text.lower()))


def _grams(text: str) -> set[str]:
    bare = f" {_bare(text)} "
    return {bare[at : at + 5] for at in range(len(bare) - 4)}


def _restored(translator: jd.Translator, kinds: dict[str, list[list[str]]]) -> dict[str, str]:
    def translate(texts: Sequence[str], repair: bool) -> dict[str, str]:
        results = translator.translate(texts, repair=repair)
        return {text: result.text for text, result in zip(texts, results, strict=True)}

    every = [case for cases in kinds.values() for case in cases]
    run_ons = list(map(" ".join, every))
    # Without repair, even a clause on its own may get a hallucination.
    after = translate([*run_ons, *sorted({clause for case in every for clause in case})], True)
    before, row = translate(run_ons, False), {}
    for kind, cases in kinds.items():
        old, new = (
            [v for case in cases for v in _left_out([after[c] for c in case], t[" ".join(case)])]
            for t in (before, after)
        )
        row[kind] = f"{sum(old)} to {sum(new)}, of {len(old)}"
    return row


def _on_news(translator: jd.Translator, lines: Sequence[str]) -> dict[str, str]:
    """Repair leaves a notice on each line that it changes. The lines with any are saved."""
    pairs = zip(lines, translator.translate(lines), strict=True)
    noted = [(line, result) for line, result in pairs if result.notices]
    RESULTS.mkdir(exist_ok=True)
    log = (f"{line}\n  {result.text}\n  {list(result.notices)}\n" for line, result in noted)
    (RESULTS / "repair.txt").write_text("".join(log), "utf-8")
    touched = sum(any(each.kind in _OF_REPAIR for each in r.notices) for _, r in noted)
    return {
        "News that repair touches or warns of": f"{touched} of {len(lines)}",
        "News with any notice": f"{len(noted)} of {len(lines)}",
    }


if __name__ == "__main__":
    typer.run(main)
