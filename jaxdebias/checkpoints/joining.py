"""Join loaded checkpoints into an ensemble, if they fit together."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from numbers import Real

import jax.numpy as jnp
import numpy as np

from jaxdebias.errors import JaxdebiasError
from jaxdebias.models.ensemble import Ensemble
from jaxdebias.models.interface import Checkpoint
from jaxdebias.tokenization.tokenizer import Framing


def shares_of(weights: Sequence[float] | None, members: int) -> list[float]:
    """The ensemble's weights, checked and scaled to sum to 1."""
    weights = [1.0] * members if weights is None else list(weights)
    if len(weights) != members or not all(
        isinstance(w, Real) and 0 < w < math.inf for w in weights
    ):
        raise JaxdebiasError(
            f"ensemble_weights needs a number above 0 for each of the {members} model(s), the main "
            f"one first, and not {weights}"
        )
    return [float(weight / sum(weights)) for weight in weights]


def join(members: Sequence[Checkpoint], shares: Sequence[float]) -> Checkpoint:
    first, *others = members
    for other in others:
        if difference := _difference(first, other):
            raise JaxdebiasError(f"{other.name} cannot join {first.name}: {difference}")

    def framing(source: str | None, target: str | None) -> Framing:
        ours = first.tokenizer.framing(source, target)
        for other in others:
            theirs = other.tokenizer.framing(source, target)
            for part in ("shared", "before", "after", "start", "forced"):
                if getattr(ours, part) != getattr(theirs, part):
                    raise JaxdebiasError(
                        f"{other.name} cannot join {first.name}: they expect other tokens around a "
                        f"sentence ({part}: {getattr(theirs, part)} and {getattr(ours, part)})"
                    )
        return ours

    def listed(names: Iterator[str]) -> str:
        return "+".join(f"{share:.6g}*{name}" for share, name in zip(shares, names, strict=True))

    return Checkpoint(
        name=listed(member.name for member in members),
        model=Ensemble(tuple(m.model for m in members), jnp.asarray(np.log(shares), jnp.float32)),
        # One member's lexical shortlist would keep out the words that only the others know.
        tokenizer=dataclasses.replace(first.tokenizer, framing=framing, shortlist=None),
        identity=lambda: listed(member.identity() for member in members),
        weight_sample=b"".join(member.weight_sample for member in members),
        files=[file for member in members for file in member.files],
        fingerprint=listed(member.fingerprint for member in members),
    )


def _difference(first: Checkpoint, other: Checkpoint) -> str | None:
    """Why two models cannot be in one ensemble, or None if they can."""
    if first.model.facts.decoder_only != other.model.facts.decoder_only:
        return "only one of them is a decoder-only model"
    size = max(first.model.facts.vocab_size, other.model.facts.vocab_size)
    for side in ("target", "source"):
        ours, theirs = (getattr(each.tokenizer, side) for each in (first, other))
        for token in range(size):
            if ours.piece(token) != theirs.piece(token):
                return (
                    f"their {side} vocabularies differ, first at token {token}, which is "
                    f"{theirs.piece(token)!r} in the one and {ours.piece(token)!r} in the other"
                )
    if set(first.tokenizer.eos) != set(other.tokenizer.eos):
        return f"they end with the tokens {other.tokenizer.eos} and {first.tokenizer.eos}"
    return None
