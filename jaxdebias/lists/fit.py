"""A fitted line of C-HSR, and its file."""

from typing import Annotated

import msgspec

from jaxdebias.files.reading import FilePath, iter_lines, label
from jaxdebias.files.writing import open_output
from jaxdebias.lists import migrations
from jaxdebias.lists.formats.native import parse_versioned

VERSION = 2


class LinearFit(msgspec.Struct, frozen=True, kw_only=True):
    """`R = intercept + sum(slope * confounder)`, fitted to one corpus for use on later text."""

    version: int = VERSION
    slopes: dict[str, float]
    intercept: float
    candidates: int
    """The number of hypotheses that the line was fitted to."""
    alpha: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1.0
    """How much of the line to remove, unless the method that applies it names an alpha."""
    of: str = "log_prob"
    """The score that the line predicts."""

    def save(self, path: FilePath) -> None:
        """Write the line to a JSON file, atomically.

        Args:
            path: The file.

        Raises:
            JaxdebiasError: If the file cannot be written.
        """
        with open_output(path) as file:
            file.write(msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    @classmethod
    def load(cls, path: FilePath) -> "LinearFit":
        """Read what `save` wrote.

        Args:
            path: The file.

        Returns:
            The line.

        Raises:
            JaxdebiasError: If the file is damaged, or from a later release.
        """
        text = "\n".join(iter_lines(path))
        return parse_versioned(text, cls, VERSION, label(path), migrations.FIT)
