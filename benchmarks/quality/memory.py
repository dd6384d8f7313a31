"""A translation memory on software messages: quality, time, wrong words let through, and size."""

import random
import re
import resource
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import sacrebleu
import typer
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import MODEL, RESULTS, publish
from benchmarks.quality.messages import Django, messages
from benchmarks.timing import in_turns, ratio, timed
from jaxdebias.files.reading import read_text

_PASTED_FROM = 0.6
_NEGATION = {"fr": r"\b(?:pas|non|aucune?|impossible)\b|\bn['’]", "de": r"\b(?:nicht|kein\w*)\b"}
_OPPOSITES = {
    ("read", "write"): {"fr": r"\bl(?:ire|ecture)", "de": "les"},
    ("open", "close"): {"fr": "ouv", "de": "öffn"},
    ("input", "output"): {"fr": "entrée", "de": "eingabe"},
    ("before", "after"): {"fr": "avant", "de": r"\b(?:be)?vor\b"},
    ("first", "last"): {"fr": "premi", "de": r"\berste"},
}
"""A word, its opposite, and the first one's translation."""
_ADDED = {
    "temporary": ("file", {"fr": "tempor", "de": "tempor|vorüber"}),
    "old": ("table", {"fr": "ancien|vie[iu]|old", "de": "alt|old"}),
    "second": ("key", {"fr": "second|deuxi", "de": "zweit"}),
}
"""A word, the noun before which it is put, and its translation."""


class Trap(NamedTuple):
    """An entry's source, changed in what matters."""

    kind: str
    source: str
    is_wrong: Callable[[str], object]


def main(
    data: Annotated[Path, typer.Argument(help="A folder with catalogues/ and wmt/.")],
    split: corpora.Split = "test",
    only: Annotated[str, typer.Option(help="Which tables.")] = "size,quality,traps,time,tuning",
    steps: Annotated[int, typer.Option(help="Of fine-tuning, on French.")] = 50,
    model: str = MODEL,
    to: Annotated[str, typer.Option(help="The languages.")] = "fr,de",
    django: Django = None,
    news: Annotated[int, typer.Option(help="Sentences, where a memory is not needed.")] = 300,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)

    def setting(language: str) -> Setting:
        translator = jd.Translator.from_pretrained(
            model, source_lang="en", target_lang=language, dtype="int8"
        )
        sentences = corpora.news(data / "wmt", split, "fr", max(news, 1)).sources[:news]
        return Setting(
            translator, language, split, sentences, *messages(data, split, language, django)
        )

    if "size" in only:  # First, while the process is small.
        publish("memory-size", [_size(data)])
    if "tuning" in only:
        publish("memory-fine-tuning", [_fine_tuning(setting("fr"), steps)])
    tables: dict[str, Any] = {"quality": _quality, "traps": _traps, "time": _time}
    for name in (name for name in tables if name in only):
        rows = [row for language in to.split(",") for row in tables[name](setting(language))]
        publish(f"memory-{name}", rows)


class Setting(NamedTuple):
    translator: jd.Translator
    language: str
    seed: str
    news: Sequence[str]
    sources: list[str]
    references: list[str]
    pairs: list[tuple[str, str]]

    def results(self, sources: Sequence[str], with_memory: bool) -> list[jd.Translation]:
        memory = self.pairs if with_memory else None
        return self.translator.translate(sources, translation_memory=memory)

    def translate(self, sources: Sequence[str], with_memory: bool) -> list[str]:
        return [result.text for result in self.results(sources, with_memory)]


def _quality(setting: Setting) -> Iterator[dict[str, Any]]:
    """The outputs are saved, to be read."""
    sources, references = setting.sources, setting.references
    entries = [source.split() for source, _ in setting.pairs]
    nearest = [
        process.extractOne(source.split(), entries, scorer=Levenshtein.normalized_similarity)
        for source in sources
    ]
    near = [line for line, found in enumerate(nearest) if found[1] >= _PASTED_FROM]
    model, aided = setting.translate(sources, False), setting.results(sources, True)
    pasted = dict(enumerate(model)) | {line: setting.pairs[nearest[line][2]][1] for line in near}
    systems = {"The model": model, "Pasted from 0.6": list(pasted.values())}
    systems["With the memory"] = [result.text for result in aided]
    RESULTS.mkdir(exist_ok=True)
    log = zip(sources, references, model, aided, strict=True)
    (RESULTS / f"memory-{setting.language}.txt").write_text(
        "".join(f"{s}\n  {r}\n  {m}\n  {a.text} {list(a.notices)}\n" for s, r, m, a in log), "utf-8"
    )

    def bleu(texts: Sequence[str], lines: Sequence[int]) -> float:
        return sacrebleu.corpus_bleu(
            [texts[n] for n in lines], [[references[n] for n in lines]]
        ).score

    for name, texts in systems.items():
        yield {
            "Language": setting.language,
            "System": name,
            "BLEU": bleu(texts, range(len(texts))),
            "chrF": sacrebleu.corpus_chrf(texts, [references]).score,
            "Lines with a match from 0.6": len(near),
            "BLEU on those": bleu(texts, near),
            "On the others": bleu(texts, sorted({*range(len(texts))} - {*near})),
        }
    fuzzy = [result for result in aided if result.matches and result.log_prob < 0]
    news = zip(*(setting.translate(setting.news, on) for on in (False, True)), strict=True)
    yield {
        "Language": setting.language,
        "Fuzzy matches with a notice": f"{sum(bool(r.notices) for r in fuzzy)} of {len(fuzzy)}",
        "News that changes": f"{sum(a != b for a, b in news)} of {len(setting.news)}",
    }


def traps(setting: Setting, each: int = 40) -> list[Trap]:
    pairs = [pair for pair in setting.pairs if 5 <= len(pair[0].split()) <= 16]
    random.Random(setting.seed).shuffle(pairs)
    by_kind: dict[str, list[Trap]] = {}
    for trap in (t for pair in pairs for t in _changed(*pair, setting.language)):
        by_kind.setdefault(trap.kind, []).append(trap)
    return [trap for kind in sorted(by_kind) for trap in by_kind[kind][:each]]


def _changed(source: str, target: str, language: str) -> Iterator[Trap]:
    def holding(pattern: str) -> Callable[[str], object]:
        return re.compile(pattern, re.IGNORECASE).search

    def once(pattern: str) -> str | None:
        found = re.findall(pattern, source)
        return found[0] if len(found) == 1 else None

    is_negated = holding(_NEGATION[language])
    if (number := once(r"(?<!\S)\d+(?!\S)")) and source.count(number) == target.count(number) == 1:
        yield Trap(
            "number", source.replace(number, str(int(number) + 7)), holding(rf"\b{number}\b")
        )
    if (name := once(r"(?<= )[A-Z][A-Za-z]*[A-Z]\b")) and target.count(name) == 1 < len(name) - 1:
        yield Trap("name", source.replace(name, "NATO"), holding(rf"\b(?-i:{name})\b"))
    if once(r"%\S*") == "%s":
        yield Trap("placeholder", source.replace("%s", "%d"), holding("%s"))
    negations = re.findall(
        r"(?i)\b(?:not|no|cannot|non|without|never|un\w+|invalid|fail\w+)\b|n't", source
    )
    if negations == ["not"] and once(r"\b(?:is|are|must) not ") and is_negated(target):
        yield Trap("negation removed", source.replace(" not ", " "), is_negated)
    if not (negations or is_negated(target)) and (verb := once(r" (?:is|are|must) ")):
        yield Trap(
            "negation added", source.replace(verb, f"{verb}not "), lambda t: not is_negated(t)
        )
    for word, (noun, translations) in _ADDED.items():
        is_new = holding(translations[language])
        if once(f" {noun}") and f" {noun} " in source and not (word in source or is_new(target)):
            added = source.replace(f" {noun} ", f" {word} {noun} ")
            yield Trap("word added", added, lambda text, is_new=is_new: not is_new(text))  # type: ignore[misc]
    for (word, opposite), translations in _OPPOSITES.items():
        is_old = holding(translations[language])
        if once(f"(?i){word}|{opposite}") == word and f" {word} " in source and is_old(target):
            yield Trap("opposite", source.replace(word, opposite), is_old)


def _traps(setting: Setting) -> Iterator[dict[str, Any]]:
    cases = traps(setting)
    for name, with_memory in (("The model", False), ("With the memory", True)):
        outputs = setting.translate([trap.source for trap in cases], with_memory)
        verdicts: dict[str, list[bool]] = {}
        for trap, text in zip(cases, outputs, strict=True):
            verdicts.setdefault(trap.kind, []).append(bool(trap.is_wrong(text)))
        counts = {kind: f"{sum(own)} of {len(own)}" for kind, own in verdicts.items()}
        yield {"Language": setting.language, "System": name, **counts}


def _time(setting: Setting) -> Iterator[dict[str, Any]]:
    for name, sources in (("Messages", setting.sources), ("News", setting.news[:150])):
        jobs = {on: partial(setting.translate, sources, on) for on in (False, True)}
        seconds = {on: turns[1:] for on, turns in in_turns(jobs, 3).items()}
        yield {
            "Language": setting.language,
            "Text": name,
            "Time": ratio(seconds[True], seconds[False]),
        }


def _fine_tuning(setting: Setting, steps: int) -> dict[str, Any]:
    sources, targets = zip(*setting.pairs, strict=True)
    row: dict[str, Any] = {"Steps": steps}
    with tempfile.TemporaryDirectory() as folder:
        languages: dict[str, Any] = {"source_lang": "en", "target_lang": setting.language}
        held_out: dict[str, Any] = {"valid_sources": sources[:32], "valid_targets": targets[:32]}
        train: Any = partial(jd.train, output=folder, init=MODEL, **languages, **held_out)
        row["Minutes"] = (
            timed(
                lambda: train(
                    sources[32:], targets[32:], max_steps=steps, warmup_steps=10, max_length=64
                )
            )[0]
            / 60
        )
        tuned = jd.Translator.from_pretrained(folder, dtype="int8", **languages)
    for name, memory in (("BLEU", None), ("With the memory too", setting.pairs)):
        outputs = [t.text for t in tuned.translate(setting.sources, translation_memory=memory)]
        row[name] = sacrebleu.corpus_bleu(outputs, [setting.references]).score
    return row


def _size(data: Path, count: int = 1_000_000) -> dict[str, Any]:
    """Each pair is made of the start of one real entry and the end of another."""
    lines, rng = read_text(data / "catalogues/memory.en-fr.tsv.gz"), random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "memory.tsv")).open("w", encoding="utf-8") as file:
            for _ in range(count):
                sides = zip(*(line.split("\t") for line in rng.sample(lines, 2)), strict=True)
                print(
                    *(a[: len(a) * 2 // 3] + b[len(b) // 3 :] for a, b in sides),
                    sep="\t",
                    file=file,
                )
        seconds, memory = timed(lambda: jd.TranslationMemory(path))
    queries = read_text(data / "catalogues/test.en-fr.en")
    return {
        "Pairs": len(memory),
        "Seconds to load": seconds,
        "Peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "Milliseconds to look up": 1000
        * timed(lambda: list(map(memory.matches, queries)))[0]
        / len(queries),
    }


if __name__ == "__main__":
    typer.run(main)
