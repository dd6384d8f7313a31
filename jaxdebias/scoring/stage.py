"""The base of every scoring method."""

import dataclasses
import enum
import functools
import math
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import jax

from jaxdebias.errors import JaxdebiasError
from jaxdebias.scoring.candidates import Candidates, Scores


class Role(enum.IntEnum):
    """What a stage does. A method holds its stages in this order."""

    FILTER = 0
    """It sets some candidates aside, so that later stages do not see them."""
    SCORE = 1
    """It starts again from the log-probability, so only the last such stage ranks the list."""
    ADJUST = 2
    """It adds to the score so far."""
    DECIDE = 3
    """It picks the winner with the help of the score so far. No stage may follow it."""


class Range(NamedTuple):
    """A weight's bounds, `low` and `high`, and the grid from which tuning starts."""

    first: float
    last: float
    step: float
    high: float = math.inf
    reaches_high: bool = True
    low: float = 0

    def allows(self, value: float) -> bool:
        is_below = value <= self.high if self.reaches_high else value < self.high
        return math.isfinite(value) and self.low <= value and is_below

    def __str__(self) -> str:
        if self.high == math.inf:
            return "a finite number of at least 0"
        return f"at least 0 and {'at most' if self.reaches_high else 'below'} {self.high:g}"


def weight(*, default: float | None, within: Range) -> Any:
    """Declare a tunable field of a stage. It is traced, so a new value compiles nothing."""
    return dataclasses.field(default=default, metadata={"range": within})


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(weight,))
class Stage:
    """One step of a method, which gives each candidate a new score.

    A subclass is a frozen dataclass and a pytree, whose leaves are its weights.
    """

    name: ClassVar[str]
    role: ClassVar[Role] = Role.SCORE
    given: ClassVar[frozenset[str]] = frozenset()
    """The keys that the user set in the spec. Tuning leaves them alone."""
    needs_all_lists: ClassVar[bool] = False
    """Whether one list's scores depend on the other lists."""
    parts: ClassVar[dict[str, dict[str, str]]] = {}
    """The simpler stages that this one combines, each with a map from its keys to ours."""
    tie_tolerance: ClassVar[float] = 0.0
    """Scores this close to the best are ties, which go to the higher log-probability."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def __post_init__(self) -> None:
        for key, allowed in self.ranges().items():
            if (value := getattr(self, key)) is None and self.fields()[key].default is None:
                continue
            if not isinstance(value, Real) or not allowed.allows(float(value)):
                raise JaxdebiasError(f"{self.name}: {key} must be {allowed}, not {value!r}")
            object.__setattr__(self, key, float(value))

    def score(self, candidates: Candidates) -> Scores:
        """Score each candidate; higher is better. The values at masked places are ignored."""
        raise NotImplementedError

    @property
    def needs(self) -> frozenset[str]:
        """The optional fields of `Candidates` that `score` reads, and each `feature:NAME`."""
        return frozenset()

    @property
    def steers(self) -> bool:
        """Whether it acts inside the search, and not only on the finished lists."""
        return getattr(self, "search", False)

    @property
    def attention_map(self) -> tuple[int | None, int | None] | None:
        """The layer and head whose coverage it asks for, if it names either."""
        return None

    @property
    def unused(self) -> frozenset[str]:
        """The keys that have no effect, given the others."""
        return frozenset()

    @classmethod
    @functools.cache
    def fields(cls) -> dict[str, dataclasses.Field]:
        """Return the keys of the stage's spec, weights first."""
        fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        return {field.name: field for field in sorted(fields, key=lambda f: not f.metadata)}

    @classmethod
    def ranges(cls) -> dict[str, Range]:
        return {k: f.metadata["range"] for k, f in cls.fields().items() if "range" in f.metadata}

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def __str__(self) -> str:
        """Return a spec with every weight spelled out, so that it outlives a change of defaults."""
        settings = []
        for key, field in self.fields().items():
            value = getattr(self, key)
            is_shown = field.metadata or key == "regressor" or value != field.default
            if is_shown and value is not None and key not in self.unused:
                if callable(value):
                    value = getattr(value, "__name__", type(value).__name__)
                text = str(value).lower() if isinstance(value, bool) else str(value)
                settings.append(f"{key}={text.removesuffix('.0') if field.metadata else text}")
        return f"{self.name}:{','.join(settings)}" if settings else self.name

    def _flatten(self) -> tuple[list[Any], tuple[tuple[str, Any], ...]]:
        weights = [key for key, field in self.fields().items() if field.metadata]
        rest = tuple((key, getattr(self, key)) for key in self.fields() if key not in weights)
        return [getattr(self, key) for key in weights], rest

    @classmethod
    def _unflatten(cls, rest: Any, weights: Any) -> Self:
        stage = object.__new__(cls)  # This skips the checks, which cannot run on tracers.
        vars(stage).update(rest, **dict(zip(cls.fields(), weights, strict=False)))
        return stage


class Formula(Stage):
    """A stage that scores each hypothesis on its own, and so can also steer the search."""

    search: bool = False

    @property
    def needs_greedy_length(self) -> bool:
        """Whether a search must give it the greedy output's length as `expected_length`."""
        return False

    def in_search(self) -> "Formula":
        """Return the score that the search ranks by. It must be affine and rising in `log_prob`."""
        return self

    def best_reachable(self, candidates: Candidates) -> Scores:
        """Return a tight upper bound on the score of any continuation of these prefixes."""
        raise JaxdebiasError(
            f"stop='optimal' has no bound for {self.name}, by which this method or preset "
            "searches. It is offered for searches by raw and bounded-reward"
        )
