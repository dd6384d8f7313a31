"""The README's command on one sentence, beside the bare import of JAX and Flax.

Install the package first, without `--editable`, so that its modules are compiled as a user's are.
"""

import functools
import os
import subprocess
import sys
import tempfile

import typer

from benchmarks.common import MODEL, publish
from benchmarks.timing import in_turns, ratio, spread, timed

_COMMAND = f"-m jaxdebias translate --model {MODEL} --from en --to fr --dtype auto"


def main(python: str = sys.executable, repeats: int = 7) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str) -> None:
            subprocess.run(
                [python, *arguments],
                input=b"The house is small.\n",
                env=os.environ | {"JAXDEBIAS_CACHE": folder},
                cwd=folder,
                capture_output=True,
                check=True,
            )

        works = {
            "command": functools.partial(run, *_COMMAND.split()),
            "import": functools.partial(run, "-c", "import jax; from flax import nnx"),
        }
        cold, _ = timed(works["command"])
        seconds = in_turns(works, repeats)
    row = {"Seconds with an empty cache": cold, "With a warm one": spread(seconds["command"])}
    publish("start", [row | {"Over the import's": ratio(seconds["command"], seconds["import"])}])


if __name__ == "__main__":
    typer.run(main)
