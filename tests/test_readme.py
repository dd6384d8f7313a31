"""The README's configuration as users run it: int8, the default preset, protection, and XLA's
optimiser, which the other tests turn off."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jaxdebias as jd

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
LINES = [
    "The house is small.",
    "Several states and cities are nonetheless moving ahead on their own.",
    "Click <b>Save</b> to keep your changes.",
    "",
    "The committee, which met on Tuesday behind closed doors, said that it would not publish its "
    "report on the collapse of the bridge until the families of the victims had been able to read "
    "it, and that no date had yet been set for the hearings.",
]


def the_command(lines, *options):
    arguments = shlex.split(re.search(r"bin/jaxdebias (translate .*)", README)[1])
    environment = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    ended = subprocess.run(
        [sys.executable, "-m", "jaxdebias", *arguments, *map(str, options)],
        input="".join(f"{line}\n" for line in lines),
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout.splitlines()


def test_it_translates_and_a_sentence_gets_the_same_list_alone_as_in_a_batch(tmp_path):
    together = the_command(LINES, "--nbest-out", tmp_path / "together")
    assert (together[0], together[3]) == ("La maison est petite.", "")
    assert re.fullmatch(r"Cliquez sur <b>\w+</b> pour [^<>]+\.", together[2])
    assert the_command(LINES[1:2], "--nbest-out", tmp_path / "alone") == together[1:2]
    (alone,), batch = (jd.NBest.load(tmp_path / name) for name in ("alone", "together"))
    assert alone.hypotheses == batch[1].hypotheses
