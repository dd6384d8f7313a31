"""A run's validations, which decide when it stops and which checkpoints are averaged."""

from collections.abc import Sequence

import msgspec


class Validation(msgspec.Struct, frozen=True, kw_only=True):
    """The state of a training run at one checkpoint: a row of `metrics.csv`."""

    step: int
    pairs: int
    """Training pairs seen so far, which is the place in the data order."""
    epochs: float
    learning_rate: float
    train_loss: float
    """The mean loss of a target token since the last validation, with smoothing and dropout."""
    valid_loss: float
    """The mean loss of a target token of the validation text, without either."""
    valid_bleu: float
    """BLEU on the validation text, by greedy search."""
    tokens_per_second: float
    """Target tokens, over the time between validations."""


def best_place(history: Sequence[Validation]) -> int:
    return max(range(len(history)), key=lambda i: (history[i].valid_bleu, -history[i].valid_loss))


def stalled(history: Sequence[Validation], patience: int) -> bool:
    """Whether both BLEU and loss have stopped improving. BLEU alone can stay at 0 for long."""
    if not history:
        return False
    lowest = min(range(len(history)), key=lambda place: history[place].valid_loss)
    return len(history) - 1 - max(best_place(history), lowest) >= patience


def steps_around_best(history: Sequence[Validation], count: int) -> list[int]:
    """A window centred on the best checkpoint, moved inwards at either end of the run."""
    first = max(0, min(best_place(history) - count // 2, len(history) - count))
    return [validation.step for validation in history[first : first + count]]


def as_csv(history: Sequence[Validation]) -> bytes:
    rows = [Validation.__struct_fields__, *map(msgspec.structs.astuple, history)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()
