"""The test sentences, the machine's description and the result files that benchmarks share."""

import importlib.metadata
import json
import os
import platform
import random
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import jax
from typer import Option

from jaxdebias.files.reading import read_text
from jaxdebias.kernels import selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MODEL = "google-t5/t5-small"
RESULTS = Path("results")

Data = Annotated[
    Path | None,
    Option(help="A folder with newstest2014.en-fr.en and so on. By default they are fetched."),
]


def newstest(data: Path | None, count: int) -> tuple[list[str], list[str]]:
    """Random sources and references of newstest2014 En-Fr. A larger sample extends a smaller."""
    files: tuple[str | Path, str | Path]
    if data is None:
        from sacrebleu import get_reference_files, get_source_file

        files = (
            get_source_file("wmt14/full", "en-fr"),
            get_reference_files("wmt14/full", "en-fr")[0],
        )
    else:
        files = data / "newstest2014.en-fr.en", data / "newstest2014.en-fr.fr"
    pairs = list(zip(*map(read_text, files), strict=True))
    random.Random(0).shuffle(pairs)
    return [source for source, _ in pairs[:count]], [target for _, target in pairs[:count]]


def machine() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    facts = {
        "processor": f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores",
        "device": jax.devices()[0].device_kind,
        "kernels": str(selection.in_use()),
        "python": platform.python_version(),
    }
    installed = {d.name.lower(): d.version for d in importlib.metadata.distributions()}
    packages = ("jaxdebias", "jax", "ctranslate2", "transformers", "torch", "scikit-learn")
    return facts | {name: installed[name] for name in packages if name in installed}


def publish(name: str, rows: Sequence[Mapping[str, Any]], *, quietly: bool = False) -> None:
    """Print a table, and keep it as Markdown and JSON with the hardware and versions."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"
        return "" if value is None else str(value)

    columns, facts = list(dict.fromkeys(key for row in rows for key in row)), machine()
    lines = [columns, ["---"] * len(columns), *([cell(r.get(c)) for c in columns] for r in rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    markdown = f"{table}\n{'; '.join(f'{key}: {value}' for key, value in facts.items())}\n"
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.md").write_text(markdown, "utf-8")
    (RESULTS / f"{name}.json").write_text(json.dumps({"machine": facts, "rows": rows}, indent=1))
    if not quietly:
        print(markdown)


def save_figure(name: str, ax: "Axes") -> None:
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.savefig(RESULTS / f"{name}.png", dpi=100)
