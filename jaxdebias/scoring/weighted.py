"""Stages that build on the score so far: weighted features, and a user's own function."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax.numpy as jnp

from jaxdebias.errors import JaxdebiasError
from jaxdebias.scoring.candidates import Candidates, Scores, column, need_for
from jaxdebias.scoring.stage import Role, Stage


class NamedWeights(Stage):
    """A stage with any number of weights, of either sign, which the user names."""

    role = Role.ADJUST
    values: tuple[float, ...] = dataclasses.field(default=(), metadata={"traced": True})
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in self.weights.items():
            if not math.isfinite(value):
                raise JaxdebiasError(f"{self.label}: {name} must be a finite number, not {value}")

    @property
    def label(self) -> str:
        return self.name

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.names, self.values, strict=True))

    def with_weights(self, weights: Mapping[str, float]) -> Self:
        merged = self.weights | dict(weights)
        return self.replace(names=tuple(merged), values=tuple(map(float, merged.values())))

    def __str__(self) -> str:
        settings = ",".join(
            f"{name}={str(value).removesuffix('.0')}" for name, value in self.weights.items()
        )
        return f"{self.label}:{settings}" if settings else self.label


class Add(NamedWeights):
    """The score so far plus `weight * feature`, for each feature that it names."""

    name = "add"
    unset: tuple[str, ...] = ()
    """The features that were named without a weight, for `tune` to find one."""

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"earlier_score", *filter(None, map(need_for, self.names))})

    def score(self, candidates: Candidates) -> Scores:
        assert candidates.earlier_score is not None
        terms = (weight * column(candidates, name) for name, weight in self.weights.items())
        return sum(terms, candidates.earlier_score)


class OwnStage(NamedWeights):
    """A user's `function(candidates, **weights)`. It is given every field that the lists hold."""

    name = "own"
    function: Callable[..., Any] | None = None

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", self.name)

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"earlier_score", "everything"})

    def score(self, candidates: Candidates) -> Scores:
        assert self.function is not None
        scores = jnp.asarray(self.function(candidates, **self.weights))
        if scores.shape != candidates.mask.shape:
            raise JaxdebiasError(
                f"{self.label} must return scores of the shape [sentence, candidate], which here "
                f"is {candidates.mask.shape}, and not {scores.shape}"
            )
        return scores
