"""Count the clauses that `t5-small` leaves out of hard sources, with repair and without.

Each source runs clauses together with no punctuation. A clause counts as left out if the output
holds under a third of what the model writes for it alone, in character 5-grams that no other clause
has. The guests' remarks are model-written.
"""

import random
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import regex
import sacrebleu
import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import MODEL, Data, publish
from benchmarks.timing import in_turns, ratio

_REMARKS = {
    "dev": "lovely room, cold breakfast, parking costs extra, friendly staff, noisy street, "
    "small bathroom, great view, slow lift, clean towels, hard bed, close to the beach, "
    "no hot water, good coffee, expensive bar",
    "test": "spacious room, dirty carpet, helpful reception, thin walls, broken shower, "
    "nice garden, late check in, cheap beer, weak signal, far from the station, excellent dinner, "
    "tiny pool, old furniture, quiet at night, rude waiter, free bicycles",
}


def main(
    data: Data = None, split: corpora.Split = "test", sources: int = 40, news: int = 300
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    rows = [_row(corpora.news(data, split, to, 3003), split, sources, news) for to in ("fr", "de")]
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


def _row(corpus: corpora.Corpus, split: str, sources: int, news: int) -> dict[str, Any]:
    translator = jd.Translator.from_pretrained(
        MODEL, source_lang="en", target_lang=corpus.target_lang, dtype="int8"
    )

    def translate(texts: Sequence[str], repair: bool) -> list[str]:
        return [each.text for each in translator.translate(texts, repair=repair)]

    row: dict[str, Any] = {"Language": corpus.target_lang}
    for kind, cases in _run_ons(corpus, split, sources).items():
        clauses = sorted({clause for case in cases for clause in case})
        alone, counts = dict(zip(clauses, translate(clauses, False), strict=True)), []
        for repair in (False, True):
            outputs = zip(cases, translate(list(map(" ".join, cases)), repair), strict=True)
            lost = [v for case, text in outputs for v in _left_out([alone[c] for c in case], text)]
            counts.append(sum(lost))
        row[kind] = f"{counts[0]} to {counts[1]}, of {len(lost)}"
    if news:
        plain = corpus.first(news)
        jobs = {on: partial(translate, plain.sources, on) for on in (False, True)}
        scores = [sacrebleu.corpus_bleu(job(), [plain.references]).score for job in jobs.values()]
        seconds = in_turns(jobs, 2)
        row["BLEU on news"] = "{:.2f} to {:.2f}".format(*scores)
        row["Time on news"] = ratio(seconds[True], seconds[False])
    return row


if __name__ == "__main__":
    typer.run(main)
