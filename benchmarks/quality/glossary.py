"""Whether a glossary's target takes the place of the model's own word, and what that costs.

`rare_entries.tsv` is model-labelled: a language model wrote it. Each row has an English noun, a
French word for it that `t5-small` does not choose, and those that it does. `rare_entries.pt.tsv` is
the same for Portuguese. A sentence counts if it holds one such noun, and if its plain translation
has one usual word and not the target. `verbs.tsv` is model-labelled too: each sentence has a verb,
and an entry for it, or for the noun that is spelt alike.
"""

import functools
import re
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import MODEL, RESULTS, Data, publish
from benchmarks.quality.messages import Django, messages
from benchmarks.timing import in_turns, ratio
from jaxdebias.files.reading import read_text

_ENTRIES = {"fr": "rare_entries.tsv", "pt": "rare_entries.pt.tsv"}
_COMMON = {
    "fr": "password:mot de passe,file:fichier,user:utilisateur,error:erreur,name:nom,value:valeur,"
    "page:page,server:serveur,account:compte,country:pays,government:gouvernement,city:ville",
    "pt": "password:senha,file:arquivo,user:usuário,error:erro,name:nome,value:valor,"
    "page:página,server:servidor,account:conta,country:país,government:governo,city:cidade",
}
"""Words with their usual translations, which a glossary should mostly leave alone."""
_MOST_WORDS, _MOST_FOR_AN_ENTRY = 30, 7
_NEAR = 3
"""The target must stand within this many words of the place of the usual word."""


class Case(NamedTuple):
    source: str
    target: str
    usual: list[str]


def main(
    data: Data = None,
    split: corpora.Split = "test",
    preset: str = "quick",
    most: int = 300,
    timed: int = 100,
    repeats: int = 3,
    required: int = 50,
    model: str = MODEL,
    to: str = "fr",
    django: Django = None,
    common: int = 150,
) -> None:
    """The first `timed` sentences are timed, and the first `required` get a phrase.

    `common` lines of news, and as many messages, get a glossary of common words. The messages are
    in `catalogues/`, beside the folder of `data`.
    """
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    corpus = corpora.news(data, split, "fr", 10_000)
    translator = jd.Translator.from_pretrained(
        model, source_lang="en", target_lang=to, dtype="int8"
    )
    entries = Path(__file__).with_name(_ENTRIES[to])
    if common and data:
        found = messages(data.parent, split, to, django)
        texts = {"News": corpus.sources, "Messages": found.sources + [s for s, _ in found.memory]}
        run = functools.partial(translator.translate, preset=preset)
        publish(
            "glossary-common", [_unneeded(k, v, _COMMON[to], run, common) for k, v in texts.items()]
        )
    publish("glossary-verbs", list(_verbs(translator, to, preset)))

    def translate(cases: Sequence[Case], **options: Any) -> list[str]:
        found = translator.translate([case.source for case in cases], preset=preset, **options)
        return [each.text for each in found]

    cases = list(_cases(corpus.sources, entries))[:most]
    plain = dict(zip((case.source for case in cases), translate(cases), strict=True))
    cases = [
        case
        for case in cases
        if len(_places(plain[case.source], case.usual)) == 1
        and not _places(plain[case.source], [case.target])
    ]
    rows = [_judged("glossary", cases, plain, translate(cases, glossary=entries))]
    works = {
        "plain": functools.partial(translate, cases[:timed]),
        "glossary": functools.partial(translate, cases[:timed], glossary=entries),
    }
    seconds = in_turns(works, repeats, time.process_time)
    rows[0]["CPU time"] = ratio(seconds["glossary"], seconds["plain"])
    publish("glossary", rows)
    if few := cases[:required]:
        outputs = translate(few, required=[[case.target] for case in few])
        publish("glossary", [*rows, _judged("required", few, plain, outputs)])


def _unneeded(
    name: str, sources: Sequence[str], entries: str, translate: Callable, most: int
) -> dict[str, object]:
    """What a glossary of common words does to lines that have its terms already, and to others."""
    glossary = dict(entry.split(":") for entry in entries.split(","))
    needs = {s: [t for word, t in glossary.items() if _places(_prose(s), [word])] for s in sources}
    lines = [s for s in needs if needs[s] and len(s.split()) <= _MOST_WORDS][:most]
    counts, log = Counter[str](), []
    for line, old, new in zip(
        lines, translate(lines), translate(lines, glossary=glossary), strict=True
    ):
        had, has = (all(_places(r.text, [term]) for term in needs[line]) for r in (old, new))
        counts["Had the terms" if had else "Lacked one"] += 1
        counts["Had them, and changed"] += had and old.text != new.text
        counts["Lacked one, and has it"] += has and not had
        counts["Lacks one, with a notice"] += not has and bool(new.notices)
        if not had or old.text != new.text:
            log.append(f"{line}\n  {old.text}\n  {new.text} {[n.kind for n in new.notices]}\n")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"glossary-{name.lower()}.txt").write_text("".join(log), "utf-8")
    return {"Text": name, **dict(sorted(counts.items()))}


def _verbs(translator: jd.Translator, to: str, preset: str) -> Iterator[dict[str, object]]:
    """A verb's entry should be used, and a noun's should not."""
    header, *rows = (line.split("\t") for line in read_text(Path(__file__).with_name("verbs.tsv")))
    for word_class in ("noun", "verb"):
        own, lacked, changed = [row for row in rows if row[0] == word_class], 0, 0
        for row in own:
            glossary = {row[2]: row[header.index(to)]}
            old, new = (
                translator.translate(row[1], preset=preset, glossary=g) for g in (None, glossary)
            )
            lacked += old.text != new.text or any(n.kind == "missing_term" for n in new.notices)
            changed += old.text != new.text
        yield {"Entry for a": word_class, "Lines that lack it": lacked, "Changed": changed}


def _prose(message: str) -> str:
    """A message without the names of its placeholders, to which no glossary applies."""
    return re.sub(r"%\(\w+\)|\{\w+\}", "", message)


def _judged(
    option: str, cases: Sequence[Case], plain: dict[str, str], outputs: Sequence[str]
) -> dict[str, object]:
    """One row of the table. The outputs are saved, to be read."""
    counts, log = Counter[str](), []
    for case, output in zip(cases, outputs, strict=True):
        before = plain[case.source]
        place = "Elsewhere" if _places(output, [case.target]) else "Absent"
        place = "In its place" if _is_in_place(case, before, output) else place
        counts[place] += 1
        counts["Over 3 words longer"] += len(output.split()) > len(before.split()) + 3
        log.append(f"{case.target}: {place}\n  {case.source}\n  {before}\n  {output}\n")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{option}.txt").write_text("".join(log), "utf-8")
    columns = ("In its place", "Elsewhere", "Absent", "Over 3 words longer")
    shares = {column: f"{counts[column] / len(cases):.1%}" for column in columns}
    return {"Option": option, "Sentences": len(cases), **shares}


def _cases(sources: Sequence[str], path: Path) -> Iterator[Case]:
    entries = {row[0]: row[1:] for row in (line.split("\t") for line in read_text(path)[1:])}
    used = Counter[str]()
    for source in sources:
        words = re.findall(r"\w+", source)
        forms = (re.sub("ies$", "y", word).removesuffix("s") for word in words)
        found = [form for form in forms if form.lower() in entries]
        if len(found) == 1 and found[0].islower() and len(words) <= _MOST_WORDS:
            used[found[0]] += 1
            if used[found[0]] <= _MOST_FOR_AN_ENTRY:
                yield Case(source, entries[found[0]][0], entries[found[0]][1].split())


def _places(text: str, phrases: Sequence[str]) -> list[int]:
    """How many words come before each phrase, in any gender and number."""
    forms = (r"(?:e?s|e|x)?\s".join([*map(re.escape, p.split()), ""])[:-2] for p in phrases)
    found = re.finditer(
        rf"\b(?:{'|'.join(forms)})\b", text.replace("’", "'").replace("ões", "ãos"), re.IGNORECASE
    )
    return [len(text[: each.start()].split()) for each in found]


def _is_in_place(case: Case, plain: str, output: str) -> bool:
    """The target occurs once, the usual word is gone, and both are as far from one end."""
    (old,), new = _places(plain, case.usual), _places(output, [case.target])
    if len(new) != 1 or _places(output, case.usual):
        return False
    growth = len(output.split()) - len(plain.split())
    return min(abs(new[0] - old), abs(new[0] - old - growth)) <= _NEAR


if __name__ == "__main__":
    typer.run(main)
