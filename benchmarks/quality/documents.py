"""Take Django's French catalogue from 3.2 to 5.2, and time each reader at ten times the size.

DATA holds `documents/`, with real files. It needs gettext's tools.
"""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polib
import sacrebleu
import typer

import jaxdebias as jd
from benchmarks.common import MODEL, publish
from benchmarks.timing import in_turns, ratio
from jaxdebias.documents import Translated
from jaxdebias.documents.formats import Document, format_of
from jaxdebias.documents.languages import Languages

_CUE = "00:00:01,000 --> 00:00:02,000\n- I told you that\nwe <i>would</i> be late.\n\n"


def main(data: Path, model: bool = True) -> None:
    with tempfile.TemporaryDirectory() as folder:
        publish("document-sizes", list(_sizes(data / "documents", Path(folder))))
        if model:
            publish("django", [_django(data / "documents", Path(folder))])


def _django(files: Path, folder: Path) -> dict[str, Any]:
    """The steps of the manual. Django's own French for 5.2 is the reference."""
    old, merged, new = files / "django-3.2.fr.po", folder / "merged.po", folder / "fr.po"
    subprocess.run(["msgmerge", "-q", old, files / "django-5.2.en.po", "-o", merged], check=True)
    subprocess.run(["msgattrib", "--clear-fuzzy", "--empty", merged, "-o", merged], check=True)
    translator = jd.Translator.from_pretrained(MODEL, dtype="int8")
    translator.translate_file(
        merged, new, source_lang="en", target_lang="fr", translation_memory=old
    )
    subprocess.run(["msgfmt", "-c", "--use-fuzzy", new, "-o", folder / "fr.mo"], check=True)
    theirs = {(e.msgctxt, e.msgid): e for e in polib.pofile(str(files / "django-5.2.fr.po"))}
    ours, filled, wanted = polib.pofile(str(new)), list[str](), list[str]()
    for entry in ours.fuzzy_entries():
        if reference := theirs.get((entry.msgctxt, entry.msgid)):
            filled += _forms(entry)
            wanted += _forms(reference)
    return {
        "Carried over": len(ours.translated_entries()),
        "Filled": len(ours.fuzzy_entries()),
        "Left empty": len(ours.untranslated_entries()),
        "chrF of the filled": sacrebleu.corpus_chrf(filled, [wanted]).score,
    }


def _forms(entry: polib.POEntry) -> list[str]:
    """The reference has a third plural form, for millions."""
    return list(entry.msgstr_plural.values())[:2] or [entry.msgstr]


def _sizes(files: Path, folder: Path) -> Iterator[dict[str, Any]]:
    catalogue = (files / "django-5.2.en.po").read_text("utf-8").partition("\n\n")[2]
    xliff = (files / "xliff/calibre.docx.xliff").read_text("utf-8")
    makers = {
        "a.po": lambda n: "\n".join(catalogue.replace('msgid "', f'msgid "{i}') for i in range(n)),
        "a.xlf": lambda n: re.sub(r"(?s)<trans-unit.*</trans-unit>", lambda m: m[0] * n, xliff),
        "a.md": lambda n: (files / "git-readme.md").read_text("utf-8") * 10 * n,
        "a.html": lambda n: (files / "libffi.html").read_text("utf-8") * 5 * n,
        "a.srt": lambda n: _CUE * 1000 * n,
    }
    for name, make in makers.items():
        paths = {times: folder / f"{times}{name}" for times in (1, 10)}
        for times, path in paths.items():
            path.write_text(make(times), "utf-8")
        works = {times: partial(_rewrite, path) for times, path in paths.items()}
        seconds = in_turns(works, 3, time.process_time)
        yield {
            "Format": format_of(name),
            "kB": paths[1].stat().st_size // 1000,
            "Seconds": min(seconds[1]),
            "At ten times the size, over that": ratio(seconds[10], seconds[1]),
        }


def _rewrite(path: Path) -> None:
    document = Document(path, format_of(path), Languages(None, None), "utf-8")
    document.written([Translated(f"é {each.text}") for each in document.texts])


if __name__ == "__main__":
    typer.run(main)
