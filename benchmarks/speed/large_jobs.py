"""How whole commands scale with the number of lines, and with a second process. For Linux."""

import os
import random
import socket
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import typer

import jaxdebias as jd
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import timed

_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def main(data: Data = None, lines: int = 100_000, sentences: int = 1300) -> None:
    """Give 0 for either number to leave that part out."""
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    sources, references = newstest(data, 3000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if lines:
            _make_tiny_model(folder / "tiny", sources, references)
            publish("large-jobs-lines", _growth(folder, " ".join(sources).split(), lines))
        if sentences:
            publish("large-jobs-processes", _second_process(folder, sources[:sentences]))


def _make_tiny_model(folder: Path, sources: list[str], targets: list[str]) -> None:
    jd.train(
        sources,
        targets,
        valid_sources=sources[:8],
        valid_targets=targets[:8],
        output=folder,
        preset="tiny",
        width=32,
        encoder_layers=1,
        decoder_layers=1,
        vocab_size=500,
        max_steps=1,
    )


def _growth(folder: Path, words: list[str], most: int) -> list[dict[str, Any]]:
    text, lists, output = folder / "text", folder / "lists.jsonl", folder / "output"
    search = ["--model", folder / "tiny", "--beam", 4, "--max-length", 8, "--nbest-out", lists]
    commands = {
        "translate": ["translate", *search, "-i", text, "-o", output, "--method", "c-hsr"],
        "rescore": ["rescore", lists, "-o", output, "--method", "c-hsr"],
    }
    rng, rows = random.Random(0), []
    for count in (most // 10, most // 10, most):  # The first turn fills the compilation cache.
        text.write_text("".join(" ".join(rng.choices(words, k=6)) + "\n" for _ in range(count)))
        for name, command in commands.items():
            seconds, peak = _run_together([command])
            rows.append({"Command": name, "Lines": count, "Seconds": seconds, "Peak MB": peak})
    return sorted(rows[len(commands) :], key=lambda row: str(row["Command"]), reverse=True)


def _second_process(folder: Path, sources: list[str]) -> list[dict[str, Any]]:
    text, output = folder / "text", folder / "output"
    text.write_text("".join(f"{line}\n" for line in sources), "utf-8")
    model = ["--model", MODEL, "--from", "en", "--to", "fr", "--beam", 4, "--method", "s-hsr"]
    alone = ["translate", *model, "-i", text, "-o", output]

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        hosts = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--processes", 2]
    pair = [[*alone, *hosts, "--process-id", i] for i in range(2)]
    jd.Translator.from_pretrained(MODEL)  # No timed run should pay for the download.

    def run(commands: list[list[Any]]) -> tuple[float, bytes]:
        os.environ["JAXDEBIAS_CACHE"] = str(folder / f"cache-of-{len(commands)}")
        return _run_together(commands, pinned=True)[0], output.read_bytes()

    rows = []
    for cache in ("empty", "filled"):
        (two, shared), (one, expected) = run(pair), run([alone])
        rows.append({
            "Compilation cache": cache,
            "One process, seconds": one,
            "Two processes, seconds": two,
            "Speed-up": one / two,
            "Same output": shared == expected,
        })  # fmt: skip
    return rows


def _run_together(commands: list[list[Any]], *, pinned: bool = False) -> tuple[float, int]:
    """Seconds until all have ended, and the largest peak of memory in MB."""

    def start(command: list[Any], core: int) -> subprocess.Popen:
        # A forked child would report this process's peak as its own, so it gets a lean parent.
        pin = ["taskset", "-c", core] if pinned else []
        words = [sys.executable, "-c", _REPORT_PEAK, *pin, sys.executable, "-m", "jaxdebias"]
        return subprocess.Popen(list(map(str, words + command)), stdout=subprocess.PIPE)

    def run() -> int:
        processes = list(map(start, commands, sorted(os.sched_getaffinity(0))))
        return max(int(process.communicate()[0].split()[-1]) for process in processes) // 1000

    return timed(run)


if __name__ == "__main__":
    typer.run(main)
