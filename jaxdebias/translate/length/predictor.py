"""A fitted length predictor, and its file."""

import msgspec

from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import FilePath, iter_lines, label
from jaxdebias.files.writing import open_output
from jaxdebias.lists.formats.detection import MAX_RECORD
from jaxdebias.lists.formats.native import parse_versioned
from jaxdebias.lists.records import Number

VERSION = 1


class LengthPredictor(msgspec.Struct, frozen=True, kw_only=True):
    """`L = X * ratio * exp(output . relu(hidden @ mean_state + hidden_bias))`.

    `Translator.fit_length_predictor` makes one, for one model and one pair of languages.
    """

    version: int = VERSION
    model: str
    """The name of the model and its languages, for messages."""
    fingerprint: str
    """Tells that model and those languages from any others."""
    ratio: Number
    """The constant that fits best, which the network corrects."""
    hidden: tuple[tuple[Number, ...], ...]
    hidden_bias: tuple[Number, ...]
    output: tuple[Number, ...]

    def save(self, path: FilePath) -> None:
        """Write the predictor as JSON, whole or not at all.

        Args:
            path: The file.

        Raises:
            JaxdebiasError: If the file cannot be written.
        """
        with open_output(path) as file:
            file.write(msgspec.json.encode(self) + b"\n")

    @classmethod
    def load(cls, path: FilePath) -> "LengthPredictor":
        """Read what `save` wrote.

        Args:
            path: The file.

        Returns:
            The predictor.

        Raises:
            JaxdebiasError: If the file is damaged, or from a later release.
        """
        text = "\n".join(iter_lines(path, limit=MAX_RECORD))
        loaded = parse_versioned(text, cls, VERSION, label(path))
        units = {len(loaded.hidden), len(loaded.hidden_bias), len(loaded.output)}
        if len(units) != 1 or len(set(map(len, loaded.hidden))) != 1:
            raise JaxdebiasError(f"{label(path)}: the sizes of its layers do not agree")
        return loaded

    def __repr__(self) -> str:
        return f"<LengthPredictor for {self.model}, around a ratio of {self.ratio:.3f}>"
