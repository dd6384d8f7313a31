"""The errors and warnings that users are meant to read."""

import difflib
import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path

WHAT_COUNTS_AS_A_LINE = "Only LF ends a line, and blank lines count, at the end of a file too"


class JaxdebiasError(ValueError):
    """A fault in the input or the options. The message names the cause."""


class JaxdebiasWarning(UserWarning):
    """The work went on, but the result may not be what was meant."""


def warn(message: str) -> None:
    """Warn at the first caller outside this package, which is the line a user can act on."""
    package, frame, level = str(Path(__file__).parent), inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, JaxdebiasWarning, stacklevel=level)


def is_out_of_memory(error: BaseException) -> bool:
    """XLA reports it as a `JaxRuntimeError` or as a `ValueError`, depending on the call."""
    from_xla = "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error)
    return isinstance(error, MemoryError) or (from_xla and not isinstance(error, JaxdebiasError))


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> JaxdebiasError:
    """An error for a mistyped name that offers the valid ones, or the nearest of many."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(name), names, n=4, cutoff=0.5)
    message = f"unknown {kind} {name!r}."
    if nearest:
        message += f" Did you mean {' or '.join(nearest)}?"
    if names and (len(names) <= 20 or not nearest):
        message += f" Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}"
    return JaxdebiasError(message)


def check_count(name: str, value: object, low: int, high: int) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not (whole and low <= value <= high):  # type: ignore[operator]
        raise JaxdebiasError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")


def check_aligned(*texts: tuple[str, int]) -> None:
    """Refuse texts that should match line by line and do not. Each is a name and a line count."""
    if len({count for _, count in texts}) > 1:
        listed = ", ".join(f"{name} has {count:,}" for name, count in texts)
        raise JaxdebiasError(f"the line counts differ: {listed}. {WHAT_COUNTS_AS_A_LINE}")
