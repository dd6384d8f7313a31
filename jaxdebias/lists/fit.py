"""A fitted line of C-HSR, and its file."""

import msgspec

from jaxdebias.lists.formats.native import parse_versioned
from jaxdebias.text.reading import FilePath, iter_lines, label
from jaxdebias.text.writing import open_output

VERSION = 1


class LinearFit(msgspec.Struct, frozen=True, kw_only=True):
    """`R = intercept + sum(slope * confounder)`, fitted to one corpus for use on later text."""

    version: int = VERSION
    slopes: dict[str, float]
    intercept: float
    candidates: int
    """How many it was fitted to."""

    def save(self, path: FilePath) -> None:
        """Write the line as JSON, whole or not at all.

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
        return parse_versioned("\n".join(iter_lines(path)), cls, VERSION, label(path))
