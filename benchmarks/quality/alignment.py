"""How well attention aligns words and places tags, against what people labelled.

The model is made to write the human translation, so that only the alignment is judged. The
attention comes from `transformers`, which gives all layers in one pass. The data folder holds:

- `alignments/enfr.*` and `roen.*`: Och and Ney (2000), Mihalcea and Pedersen (2003), as
  `neulab/awesome-align` has them.
- `markup/dev.en-fr.*`: Hashimoto et al. (2019), `salesforce/localization-xml-mt`, a text a line.
"""

import html
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from jaxtyping import Float

from benchmarks.common import MODEL, publish
from jaxdebias.text.alignment import Alignment, Tokens, alignment_layers
from jaxdebias.text.edits import apply
from jaxdebias.text.markup import characters, elements
from jaxdebias.text.masking import Masked, Masker
from jaxdebias.text.reading import read_text
from jaxdebias.text.spans import Marked
from jaxdebias.text.spelling import Alphabet
from jaxdebias.text.tags import Tag, place_tags

_EVERYTHING = Alphabet(lambda text: [*map(ord, text)], lambda row: "".join(map(chr, row)), None)


class Attended(NamedTuple):
    layers: Float[np.ndarray, "layer step source"]
    source: Tokens
    target: Tokens

    def by(self, layers: Sequence[int]) -> Alignment:
        return Alignment(self.layers[list(layers)].mean(axis=0), self.source, self.target)


def main(data: Path, model: str = MODEL) -> None:
    french, romanian = (
        [[side.strip() for side in line.split("|||")] for line in read_text(data / path)]
        for path in ("alignments/enfr.src-tgt", "alignments/roen.src-tgt")
    )
    lines = zip(
        *(read_text(data / f"markup/dev.en-fr.{side}") for side in ("en", "fr")), strict=True
    )
    tagged = [(_untagged(source), _untagged(target)) for source, target in lines if "</" in source]
    attended = (
        _attend(model, "French", french),
        _attend(model, "Romanian", [pair[::-1] for pair in romanian]),
        _attend(model, "French", [(source.text, target.text) for source, target in tagged]),
    )
    depth = len(attended[0][0].layers)
    choices = {f"{layer} alone": range(layer, layer + 1) for layer in range(depth)}
    choices |= {"The lowest two": range(2), "The lower half, as used": alignment_layers(depth)}
    french_links, romanian_links = (
        read_text(data / f"alignments/{p}.gold") for p in ("enfr", "roen")
    )
    rows = [
        {
            "Layers": name,
            "AER, French": _error_rate([a.by(layers) for a in attended[0]], french_links, 1),
            "AER, Romanian": _error_rate([a.by(layers) for a in attended[1]], romanian_links, -1),
            "Tag pairs": _tags_placed([a.by(layers) for a in attended[2]], tagged),
        }
        for name, layers in choices.items()
    ]
    publish("alignment", rows)


def _attend(name: str, language: str, pairs: Sequence[Sequence[str]]) -> list[Attended]:
    import torch
    import transformers

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager").eval()
    task, found = tokenizer(f"translate English to {language}:").input_ids[:-1], []

    def sized(text: str, tokens: list[int]) -> Tokens:
        pieces = tokenizer.convert_ids_to_tokens(tokens)
        sizes = ({"<unk>": 1, "</s>": 0}.get(piece, len(piece.lstrip("▁"))) for piece in pieces)
        return Tokens(text, tuple(sizes))

    for source, target in pairs:
        read, written = tokenizer([source, target]).input_ids
        with torch.no_grad():
            maps = model(
                input_ids=torch.tensor([task + read]),
                decoder_input_ids=torch.tensor([[tokenizer.pad_token_id, *written[:-1]]]),
                output_attentions=True,
            ).cross_attentions
        layers = torch.cat(maps).mean(dim=1)[..., len(task) : -1].numpy()
        found.append(Attended(layers, sized(source, read[:-1]), sized(target, written)))
    return found


def _error_rate(alignments: Sequence[Alignment], labels: Sequence[str], order: int) -> str:
    """Och and Ney's alignment error rate, with one link for each target word."""
    hits = total = 0
    for alignment, line in zip(alignments, labels, strict=True):
        links = {link: tuple(map(int, link.replace("p", "-").split("-"))) for link in line.split()}
        sure = {pair[::order] for link, pair in links.items() if "p" not in link}
        possible = {pair[::order] for pair in links.values()}
        source, target = _word_numbers(alignment.source), _word_numbers(alignment.target)
        table = np.zeros((target[-1] + 1, source[-1] + 1))
        rows = target[[word.start for word in alignment.words]]
        np.add.at(table, (rows[:, None], source[None]), alignment.weights)
        ours = {(int(row.argmax()), j) for j, row in enumerate(table) if j}
        hits, total = hits + len(ours & sure) + len(ours & possible), total + len(ours) + len(sure)
    return f"{1 - hits / total:.1%}"


def _word_numbers(text: str) -> np.ndarray:
    """For each character, the number of its word, from 1."""
    return np.cumsum([a == " " != b for a, b in zip(f" {text}", text, strict=False)])


def _untagged(line: str) -> Masked:
    marked = Marked(line.strip())
    for find in (elements.tags, characters.entities):
        marked = marked.with_spans(find(marked))
    return Masker(_EVERYTHING, _EVERYTHING, protects=False).mask(marked)


def _pairs(tags: Sequence[Tag]) -> Iterator[tuple[str, int, int]]:
    for tag in (tag for tag in tags if tag.closing):
        yield tag.opening, tag.start, tag.stop
        yield from _pairs(tag.inner)


def _tags_placed(alignments: Sequence[Alignment], tagged: Sequence[tuple[Masked, Masked]]) -> str:
    """The pairs that hold exactly the characters that the translator's do."""
    verdicts = []
    for alignment, (source, target) in zip(alignments, tagged, strict=True):
        ours = _untagged(apply(target.text, place_tags(source.tags, alignment), html.escape))
        verdicts += [pair in set(_pairs(ours.tags)) for pair in _pairs(target.tags)]
    return f"{np.mean(verdicts):.1%} of {len(verdicts):,}"


if __name__ == "__main__":
    typer.run(main)
