"""Short software messages with their translations, and a memory of others."""

import random
from pathlib import Path
from typing import Annotated, NamedTuple

import polib
from typer import Option

from benchmarks.corpora import Split
from jaxdebias.files.reading import read_text

Django = Annotated[Path | None, Option(help="Django's package folder, for Portuguese messages.")]
_HELD_OUT = 300


class Messages(NamedTuple):
    sources: list[str]
    references: list[str]
    memory: list[tuple[str, str]]


def messages(data: Path, split: Split, language: str, django: Path | None = None) -> Messages:
    """French and German are from Debian's packages, and Portuguese is from Django."""
    if django is not None:
        return _of_django(django, split)
    folder, pair = data / "catalogues", f"en-{language}"
    rows = (line.partition("\t") for line in read_text(folder / f"memory.{pair}.tsv.gz"))
    return Messages(
        read_text(folder / f"{split}.{pair}.en"),
        read_text(folder / f"{split}.{pair}.{language}"),
        [(source, target) for source, _, target in rows],
    )


def _of_django(folder: Path, split: Split) -> Messages:
    files = (polib.pofile(str(path)) for path in sorted(folder.rglob("pt_BR/**/*.po")))
    entries = (entry for file in files for entry in file.translated_entries())
    pairs = {e.msgid.strip(): e.msgstr.strip() for e in entries if e.msgstr and "\n" not in e.msgid}
    shuffled = random.Random(0).sample(sorted(pairs.items()), len(pairs))
    start = 0 if split == "dev" else _HELD_OUT
    held_out = shuffled[start : start + _HELD_OUT]
    sources, references = map(list, zip(*held_out, strict=True))
    return Messages(sources, references, [pair for pair in shuffled if pair not in held_out])
