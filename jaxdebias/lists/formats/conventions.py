"""What a user must say about another decoder's file, because the file itself does not."""

from numbers import Real
from typing import NamedTuple

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.lists.records import MAX_CANDIDATES


class Conventions(NamedTuple):
    """The settings of another decoder. `NBest.load` explains each field."""

    normalized_costs: bool = False
    length_penalty: float | None = None
    list_size: int | None = None
    log_base: str | None = None
    length_offset: float | None = None

    def divisor(self, length: int) -> float:
        """Return the length penalty by which the decoder divided a log-probability."""
        power, offset = self.length_penalty, self.length_offset or 0
        return ((offset + length) / (offset + 1)) ** (1 if power is None else power)

    def check(self, kind: str, *applicable: str) -> None:
        """Refuse a bad value, and a setting that does not apply to this `kind` of file."""
        for name, value in self._asdict().items():
            if value is not self._field_defaults[name] and name not in applicable:
                raise JaxdebiasError(f"--{name.replace('_', '-')} does not apply to {kind}")
        if self.list_size is not None:
            check_count("the list size", self.list_size, 1, MAX_CANDIDATES)
        penalty = self.length_penalty or 0
        if not isinstance(penalty, Real) or not -5 <= float(penalty) <= 5:
            raise JaxdebiasError(f"the length penalty must be from -5 to 5, not {penalty!r}")
        offset = self.length_offset or 0
        if not isinstance(offset, Real) or not 0 <= float(offset) <= 1000:
            raise JaxdebiasError(f"the length offset must be from 0 to 1,000, not {offset!r}")
        if self.log_base not in (None, "2", "e"):
            raise unknown_name("base of logarithms", self.log_base, ["2", "e"])
