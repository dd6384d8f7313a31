"""What protected spans and glossaries achieve and cost, on newstest2013 English-French.

Tags and terms come from an independent word aligner: mutual nearest neighbours among the word
vectors of multilingual BERT (Jalili Sabet et al. 2020). So all labels are model-labelled.
"""

import functools
import random
import re
import statistics
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import Data, publish
from benchmarks.timing import in_turns, ratio
from jaxdebias.text.spelling import whole_words

_ALIGNER, _LAYER = "google-bert/bert-base-multilingual-cased", 8
_WORD = re.compile(r"\w+")
Links = list[tuple[int, int]]


def main(
    data: Data = None,
    sentences: int = 300,
    beam: int = 4,
    repeats: int = 2,
    parts: str = "tags,glossary,plain",
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    corpus = corpora.news(data, "dev", "fr", sentences)
    translator = jd.Translator.from_pretrained(
        corpus.model, source_lang="en", target_lang="fr", dtype="auto"
    )

    def translate(texts: Sequence[str], **options: Any) -> list[str]:
        return [each.text for each in translator.translate(texts, beam_size=beam, **options)]

    studies = {"tags": _tags, "glossary": _glossary, "plain": _plain}
    rows = [row for part in parts.split(",") for row in studies[part](translate, corpus, repeats)]
    publish("protection", [{"What": what, "Result": result} for what, result in rows])


def _tags(
    translate: Callable[..., list[str]], corpus: corpora.Corpus, repeats: int
) -> list[tuple[str, str]]:
    """A pair goes around one to three words, the first and last of four letters or more."""
    rng, cases = random.Random(0), []
    for source in corpus.sources:
        words = list(_WORD.finditer(source))
        runs = [
            range(first, first + size)
            for size in (1, 2, 3)
            for first in range(len(words) - size + 1)
            if min(len(words[first][0]), len(words[first + size - 1][0])) >= 4
        ]
        if runs:
            run = rng.choice(runs)
            start, stop = words[run[0]].start(), words[run[-1]].end()
            cases.append(
                (source, run, f"{source[:start]}<b>{source[start:stop]}</b>{source[stop:]}")
            )
    outputs, verdicts = translate([case[2] for case in cases]), []
    for (source, run, _), output in zip(cases, outputs, strict=True):
        before, inside, after = re.split("</?b>", output)
        first, size = (len(_WORD.findall(text)) for text in (before, inside))
        links = _links(source, before + inside + after)
        right = {j for i, j in links if i in run}
        # Where the translation parts the words, one pair cannot hold them without the others.
        wrong = {j for i, j in links if i not in run and right and not min(right) < j < max(right)}
        held = set(range(first, first + size))
        if right:
            verdicts.append((right <= held and not held & wrong, bool(right & held)))
    exactly, partly = map(statistics.mean, zip(*verdicts, strict=True))
    return [
        (
            f"Tag pairs around all the aligned words and no others, of {len(verdicts)}",
            f"{exactly:.1%}",
        ),
        ("Tag pairs around at least one of them", f"{partly:.1%}"),
    ]


def _glossary(
    translate: Callable[..., list[str]], corpus: corpora.Corpus, repeats: int
) -> list[tuple[str, str]]:
    """Two long words that occur in only one source, each with the reference's word for it."""
    rng, glossary, terms = random.Random(0), {}, dict[int, list[str]]()
    everything = Counter(_WORD.findall(" ".join(corpus.sources).lower()))
    for line, (source, reference) in enumerate(zip(corpus.sources, corpus.references, strict=True)):
        left, right = _WORD.findall(source), _WORD.findall(reference)
        pairs = [(left[i], right[j]) for i, j in _links(source, reference)]
        long = [(s, t) for s, t in pairs if min(len(s), len(t)) >= 5 and s != t]
        rare = [(s, t) for s, t in long if everything[s.lower()] == 1]
        for term, target in rng.sample(rare, min(len(rare), 2)):
            glossary[term] = target
            terms.setdefault(line, []).append(target)
    works = {
        "plain": functools.partial(translate, corpus.sources),
        "glossary": functools.partial(translate, corpus.sources, glossary=glossary),
    }
    outputs = {name: work() for name, work in works.items()}
    seconds = in_turns(works, repeats)

    def share(texts: list[str]) -> str:
        found = [bool(re.search(whole_words(t), texts[i], re.I)) for i in terms for t in terms[i]]
        return f"{statistics.mean(found):.1%}"

    return [
        (
            f"Terms that appear, of {len(glossary)}: without, with",
            ", ".join(map(share, outputs.values())),
        ),
        ("BLEU without and with the glossary", _bleu(outputs, corpus)),
        ("Time with the glossary, over without", ratio(seconds["glossary"], seconds["plain"])),
    ]


def _plain(
    translate: Callable[..., list[str]], corpus: corpora.Corpus, repeats: int
) -> list[tuple[str, str]]:
    works = {
        str(on): functools.partial(translate, corpus.sources, protect=on) for on in (False, True)
    }
    outputs = {name: work() for name, work in works.items()}
    seconds = in_turns(works, repeats)
    return [
        ("BLEU on plain text, without and with protection", _bleu(outputs, corpus)),
        ("Time with protection, over without", ratio(seconds["True"], seconds["False"])),
    ]


def _bleu(outputs: dict[str, list[str]], corpus: corpora.Corpus) -> str:
    return ", ".join(f"{s.bleu.value:.2f}" for s in jd.evaluate(outputs, corpus.references).systems)


def _links(source: str, target: str) -> Links:
    similarity = _word_vectors(source) @ _word_vectors(target).T
    if not similarity.size:
        return []
    backward = similarity.argmax(axis=0)
    return [(i, j) for i, j in enumerate(similarity.argmax(axis=1).tolist()) if backward[j] == i]


@functools.cache
def _word_vectors(text: str) -> np.ndarray:
    import torch

    tokenizer, model = _aligner()
    inputs = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
    starts, stops = inputs.pop("offset_mapping")[0].numpy().T
    with torch.no_grad():
        states = model(**inputs).last_hidden_state[0].numpy()
    words = _WORD.finditer(text)
    vectors = [states[(starts < w.end()) & (stops > w.start())].sum(axis=0) for w in words]
    stacked = np.reshape(vectors, (-1, states.shape[1]))
    return stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-9)


@functools.cache
def _aligner() -> tuple[Any, Any]:
    import transformers

    transformers.logging.set_verbosity_error()  # It would list the layers that we leave out.
    model = transformers.AutoModel.from_pretrained(_ALIGNER, num_hidden_layers=_LAYER)
    return transformers.AutoTokenizer.from_pretrained(_ALIGNER), model.eval()


if __name__ == "__main__":
    typer.run(main)
