"""Whether software messages keep what `msgfmt -c` checks, and their flags.

The data folder holds `test.en-fr.en`, with a message on each line, and `memory.*.tsv.gz`, with one
in the first column of each. All pass through a fake translator that scrambles, drops and repeats
words. Those of the first file also pass through the model. It needs gettext's `msgfmt`.
"""

import random
import re
import subprocess
import warnings
from collections.abc import Sequence
from pathlib import Path

import typer

import jaxdebias as jd
from benchmarks.common import MODEL, publish
from benchmarks.quality import scrambler
from jaxdebias.files.reading import read_text

_FLAG = re.compile(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*")
_PERCENT_AS_A_WORD = re.compile(r"(?<!%)% [A-Za-z]{2}")
"""As in `% of total`, which its authors would mark `no-c-format`."""


def main(data: Path, messages: int = 500, preset: str = "quick") -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    files = sorted([*data.glob("*.en"), *data.glob("memory.*.tsv.gz")])
    everything = sorted({line.split("\t")[0] for path in files for line in read_text(path)})
    everything, rewrite = _with_newlines(everything), scrambler.scrambling(random.Random(0))
    rows = [_judged("Scrambled", everything, [scrambler.translate(m, rewrite) for m in everything])]
    if sample := _with_newlines(read_text(data / "test.en-fr.en")[:messages]):
        translator = jd.Translator.from_pretrained(
            MODEL, source_lang="en", target_lang="fr", dtype="int8"
        )
        outputs = [each.text for each in translator.translate(sample, preset=preset)]
        rows.append(_judged(MODEL, sample, outputs))
    publish("catalogues", rows)


def _with_newlines(messages: Sequence[str]) -> list[str]:
    """Add a newline to every other message, since many messages in programs end in one."""
    return [f"{message}\n" if number % 2 else message for number, message in enumerate(messages)]


def _judged(name: str, sources: Sequence[str], outputs: Sequence[str]) -> dict[str, object]:
    pairs = list(zip(sources, outputs, strict=True))
    # A message counts as a format string if it has a directive, and if it is a valid one.
    invalid = _rejected([(source, source) for source in sources], set())
    invalid |= {n for n, source in enumerate(sources) if _PERCENT_AS_A_WORD.search(source)}
    rejected = _rejected(pairs, invalid)
    changed = {
        n for n, (s, o) in enumerate(pairs) if any(flag not in o for flag in _FLAG.findall(s))
    }
    for number in sorted(rejected | changed)[:20]:
        print(*map(repr, pairs[number]), sep="\n  ")
    return {
        "Translator": name,
        "Messages": len(pairs),
        "Rejected by msgfmt -c": len(rejected),
        "With a flag changed": len(changed),
    }


def _rejected(pairs: Sequence[tuple[str, str]], no_format: set[int]) -> set[int]:
    def quoted(text: str) -> str:
        return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n"))

    rejected = set[int]()
    for first in range(0, len(pairs), 2000):
        lines = ['msgid ""', r'msgstr "Content-Type: text/plain; charset=UTF-8\n"', "", ""]
        for number, (source, output) in enumerate(pairs[first : first + 2000], first):
            lines.append("#, c-format" if "%" in source and number not in no_format else "")
            lines += [f'msgctxt "{number}"', f"msgid {quoted(source)}", f"msgstr {quoted(output)}"]
        command = ["msgfmt", "-c", "-o", "-", "-"]
        errors = subprocess.run(
            command, input="\n".join(lines).encode(), capture_output=True
        ).stderr
        found = map(int, re.findall(rb"(?m)^<stdin>:(\d+):", errors))
        rejected |= {first + (line - 5) // 4 for line in found if line > 4}
    return rejected


if __name__ == "__main__":
    typer.run(main)
