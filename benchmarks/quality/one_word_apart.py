"""Lines that differ from an entry of the memory in one word that matters, such as on and off.

`one_word_apart.tsv` is model-labelled: a language model wrote it. Each row gives two sentences and
their translations, and each of the two serves once as the entry and once as the line.
"""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import MODEL, RESULTS, publish
from jaxdebias.files.reading import read_text
from jaxdebias.text.words import words_of

_CHOICE = re.compile(r"\[(.*?)\|(.*?)\]")
_NEGATIONS = {"n", "ne", "pas", "non"}


class Case(NamedTuple):
    source: str
    reference: str
    entry: tuple[str, str]

    def has_entrys_meaning(self, output: str) -> bool:
        """It has a word that only the entry has, if there is one, and none of the reference's."""
        right, wrong = (set(words_of(text.lower())) for text in (self.reference, self.entry[1]))
        if right & _NEGATIONS and not wrong & _NEGATIONS:
            right |= _NEGATIONS
        stems = {word[:5] for word in words_of(output.lower())}
        own, theirs = ({word[:5] for word in side} for side in (right, wrong))
        return not (own - theirs) & stems and (theirs <= own or bool((theirs - own) & stems))


def cases(split: str, language: str) -> Iterator[Case]:
    header, *rows = (line.split("\t") for line in read_text(Path(__file__).with_suffix(".tsv")))
    for row in (row for row in rows if row[0] == split):
        texts = row[1], row[header.index(language)]
        one, other = ([_CHOICE.sub(side, text) for text in texts] for side in (r"\1", r"\2"))
        yield Case(one[0], one[1], (other[0], other[1]))
        yield Case(other[0], other[1], (one[0], one[1]))


def main(model: str = MODEL, to: str = "fr", split: corpora.Split = "test") -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    translator = jd.Translator.from_pretrained(
        model, source_lang="en", target_lang=to, dtype="int8"
    )
    chosen, rows, log = list(cases(split, to)), [], []
    for name in ("None", "The other sentence"):
        results: dict[Any, jd.Translation] = {}
        for half in (chosen[::2], chosen[1::2]):  # No line may find itself in the memory.
            memory = None if name == "None" else [case.entry for case in half]
            found = translator.translate([c.source for c in half], translation_memory=memory)
            results |= dict(zip(half, found, strict=True))
        wrong = [each for case, each in results.items() if case.has_entrys_meaning(each.text)]
        rows.append(
            {
                "Memory": name,
                "Lines": len(chosen),
                "With the entry's meaning": len(wrong),
                "Of those, with no notice": sum(not each.notices for each in wrong),
                "As the reference": sum(each.text == c.reference for c, each in results.items()),
            }
        )
        log += [
            f"{name}: {c.source}\n  {each.text} {[notice.kind for notice in each.notices]}\n"
            for c, each in results.items()
            if c.has_entrys_meaning(each.text)
        ]
    publish("one-word-apart", rows)
    (RESULTS / "one-word-apart.txt").write_text("".join(log), "utf-8")


if __name__ == "__main__":
    typer.run(main)
