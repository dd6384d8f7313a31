"""Count the clauses that `t5-small` leaves out of hard sources, with repair and without.

A source is two to four short news sentences, run together in lower case with no punctuation. A
clause counts as left out if the output holds under half as much of its reference as the clause's
translation on its own does, by character 5-grams that no other clause's reference has.
"""

import random
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import regex
import sacrebleu
import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import MODEL, Data, publish
from benchmarks.timing import in_turns, ratio


class RunOn(NamedTuple):
    clauses: list[str]
    references: list[str]

    @property
    def source(self) -> str:
        return " ".join(self.clauses)


def run_ons(corpus: corpora.Corpus, count: int) -> list[RunOn]:
    pairs = zip(corpus.sources, corpus.references, strict=True)
    short = [(_bare(source), target) for source, target in pairs if 4 <= len(source.split()) <= 12]
    rng = random.Random(0)
    chosen = (rng.sample(short, rng.randint(2, 4)) for _ in range(count))
    return [RunOn(*map(list, zip(*each, strict=True))) for each in chosen]


def left_out(case: RunOn, output: str, alone: dict[str, str]) -> list[bool]:
    """For each clause that the model can translate on its own, whether the output lacks it."""
    grams, verdicts = list(map(_grams, case.references)), []
    for clause, own in zip(case.clauses, grams, strict=True):
        telling = own.difference(*(other for other in grams if other is not own))
        if (reachable := len(telling & _grams(alone[clause]))) >= 8:
            verdicts.append(len(telling & _grams(output)) < reachable / 2)
    return verdicts


def _bare(text: str) -> str:
    return " ".join(regex.findall(r"\w+(?:['’-]\w+)*", text.lower()))


def _grams(text: str) -> set[str]:
    bare = f" {_bare(text)} "
    return {bare[at : at + 5] for at in range(len(bare) - 4)}


def main(
    data: Data = None, split: corpora.Split = "test", sources: int = 200, news: int = 500
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    rows = [_row(corpora.news(data, split, to, 3003), sources, news) for to in ("fr", "de")]
    publish("repair", rows)


def _row(corpus: corpora.Corpus, sources: int, news: int) -> dict[str, str]:
    translator = jd.Translator.from_pretrained(
        MODEL, source_lang="en", target_lang=corpus.target_lang, dtype="int8"
    )

    def translate(texts: Sequence[str], repair: bool) -> list[str]:
        return [each.text for each in translator.translate(texts, repair=repair)]

    def score(texts: Sequence[str], references: Sequence[str], repair: bool) -> str:
        outputs = translate(texts, repair)
        metrics = sacrebleu.corpus_bleu, sacrebleu.corpus_chrf
        return ", ".join(f"{metric(outputs, [references]).score:.2f}" for metric in metrics)

    cases, plain = run_ons(corpus, sources), corpus.first(news)
    clauses = sorted({clause for case in cases for clause in case.clauses})
    alone, row = dict(zip(clauses, translate(clauses, False), strict=True)), {"Set": corpus.name}
    for name, repair in (("without", False), ("with", True)):
        outputs = translate([case.source for case in cases], repair)
        lost = [v for pair in zip(cases, outputs, strict=True) for v in left_out(*pair, alone)]
        row[f"Clauses left out, {name}"] = f"{sum(lost)} of {len(lost)}"
        row[f"BLEU, chrF on news, {name}"] = score(plain.sources, plain.references, repair)
    some = plain.sources[:250]
    seconds = in_turns({on: lambda on=on: translate(some, on) for on in (False, True)}, 2)
    return row | {"Time on news": ratio(seconds[True], seconds[False])}


if __name__ == "__main__":
    typer.run(main)
