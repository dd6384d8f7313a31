"""How well the aligner links words and places tags, against what people labelled.

The model is made to write the human translation, so that only the alignment is judged. The data
folder holds:

- `alignments/enfr.*` and `roen.*`: Och and Ney (2000), Mihalcea and Pedersen (2003), as
  `neulab/awesome-align` has them.
- `markup/dev.en-fr.*`: Hashimoto et al. (2019), `salesforce/localization-xml-mt`, a text a line.
"""

import html
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import jaxdebias as jd
from benchmarks.common import MODEL, publish
from jaxdebias.files.reading import read_text
from jaxdebias.markup import characters, elements
from jaxdebias.markup.spans import Marked
from jaxdebias.protection.masking import Masked, Masker
from jaxdebias.protection.tags import Tag, place_tags
from jaxdebias.text.alignment import Alignment, Tokens
from jaxdebias.text.edits import apply
from jaxdebias.text.spelling import Alphabet

_EVERYTHING = Alphabet(lambda text: [*map(ord, text)], lambda row: "".join(map(chr, row)), None)


def main(
    data: Path,
    models: Annotated[str, typer.Option(help="With commas between them.")] = MODEL,
    tagged_lines: int = 1000,
    dtype: str = "auto",
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    lines = zip(
        *(read_text(data / f"markup/dev.en-fr.{side}") for side in ("en", "fr")), strict=True
    )
    tagged = [(_untagged(source), _untagged(target)) for source, target in lines if "</" in source]
    rows: list[dict[str, Any]] = []
    for model in models.split(","):
        translator = jd.Translator.from_pretrained(
            model, source_lang="en", target_lang="fr", dtype=dtype
        )
        row = {"Model": model, "AER, French": _error_rate(translator, data, "enfr")}
        row["AER, Romanian"] = _error_rate(translator, data, "roen")
        rows.append(row | {"Tag pairs": _tags_placed(translator, tagged[:tagged_lines])})
    publish("alignment", rows)


def _error_rate(translator: jd.Translator, data: Path, pair: str) -> str:
    """Och and Ney's alignment error rate for `word_alignment`, from English."""
    order, language = (1, "fr") if pair == "enfr" else (-1, "ro")
    lines = read_text(data / f"alignments/{pair}.src-tgt")
    sides = ([side.strip() for side in line.split("|||")][::order] for line in lines)
    sources, targets = zip(*sides, strict=True)
    scored = translator.score(sources, targets, target_lang=language)
    labels, hits, total = read_text(data / f"alignments/{pair}.gold"), 0, 0
    for each, source, target, line in zip(scored, sources, targets, labels, strict=True):
        links = {link: tuple(map(int, link.replace("p", "-").split("-"))) for link in line.split()}
        sure = {pair[::order] for link, pair in links.items() if "p" not in link}
        possible = {pair[::order] for pair in links.values()}
        left, right = _numbers(each.source_words, source), _numbers(each.target_words, target)
        ours = {(left[i], right[j]) for i, j in each.word_alignment}
        hits, total = hits + len(ours & sure) + len(ours & possible), total + len(ours) + len(sure)
    return f"{1 - hits / total:.1%}"


def _numbers(words: Sequence[str], text: str) -> list[int]:
    """For each of our words, the number of the labellers' word that holds it, from 1."""
    numbers, done = [], 0
    for word in words:
        start = max(text.find(word, done, done + len(word) + 8), done)
        numbers.append(len(text[: start + 1 + (text[start : start + 1] == " ")].split()))
        done = start + max(len(word), 1)
    return numbers


def _untagged(line: str) -> Masked:
    marked = Marked(line.strip())
    for find in (elements.tags, characters.entities):
        marked = marked.with_spans(find(marked))
    return Masker(_EVERYTHING, _EVERYTHING).mask_spans(marked)


def _pairs(tags: Sequence[Tag]) -> Iterator[tuple[str, int, int]]:
    for tag in (tag for tag in tags if tag.closing):
        yield tag.opening, tag.start, tag.stop
        yield from _pairs(tag.inner)


def _alignment(scored: jd.Scored, source: str, target: str) -> Alignment:
    sides = zip((source, target), scored._sides, strict=True)
    tokens = (Tokens(text, tuple(side.vocabulary.sizes(side.tokens))) for text, side in sides)
    assert scored._aligned is not None
    return Alignment(scored._aligned, *tokens)


def _tags_placed(translator: jd.Translator, tagged: Sequence[tuple[Masked, Masked]]) -> str:
    """The pairs that hold exactly the characters that the translator's do."""
    verdicts, texts = [], ([pair[side].text for pair in tagged] for side in (0, 1))
    for scored, (source, target) in zip(translator.score(*texts), tagged, strict=True):
        alignment = _alignment(scored, source.text, target.text)
        ours = _untagged(apply(target.text, place_tags(source.tags, alignment), html.escape))
        verdicts += [pair in set(_pairs(ours.tags)) for pair in _pairs(target.tags)]
    return f"{np.mean(verdicts):.1%} of {len(verdicts):,}"


if __name__ == "__main__":
    typer.run(main)
