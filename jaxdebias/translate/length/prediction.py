"""Predict an output's length from the mean encoder state (Yang et al. 2018)."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.lists.records import compact
from jaxdebias.models.interface import Model
from jaxdebias.regression.problem import EXACT
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.length.predictor import LengthPredictor
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.prepare import whole_lines

_UNITS = 64
_FEWEST_PAIRS = 20
_ROUNDS, _STEPS_IN_ROUND, _BATCH = 100, 25, 256
_SENTENCES_AT_ONCE = {"cpu": 8}


class _Network(NamedTuple):
    hidden: Float[Array | np.ndarray, "unit width"]
    hidden_bias: Float[Array | np.ndarray, " unit"]
    output: Float[Array | np.ndarray, " unit"]


class _Examples(NamedTuple):
    states: Float[Array | np.ndarray, "pair width"]
    guesses: Float[Array | np.ndarray, " pair"]
    """The lengths that the constant ratio predicts."""
    lengths: Float[Array | np.ndarray, " pair"]


def predict(
    predictor: LengthPredictor | None, direction: Direction, parts: Sequence[Part]
) -> Sequence[float | None]:
    if predictor is None:
        return [None] * len(parts)
    check_fits(predictor, direction)
    hidden = _mean_states(direction, parts) @ np.transpose(predictor.hidden)
    # The bound keeps a source unlike any in the fit from asking for an endless output.
    logs = np.clip(np.maximum(hidden + predictor.hidden_bias, 0) @ predictor.output, -2, 2)
    return (np.exp(logs) * predictor.ratio * [len(p.span) for p in parts]).round(3).tolist()


def fit(
    direction: Direction, sources: Sequence[str], targets: Sequence[str], seed: int
) -> LengthPredictor:
    parts, lengths = _usable_pairs(direction, sources, targets)
    sizes, states = np.array([len(p.span) for p in parts]), _mean_states(direction, parts)
    ratio, centre, spread = lengths.sum() / sizes.sum(), states.mean(0), states.std(0) + 1e-6
    order = np.random.default_rng(seed).permutation(len(parts))
    columns = ((states - centre) / spread, ratio * sizes, lengths)
    held_out, fitted = (
        _Examples(*(column[rows].astype(np.float32) for column in columns))
        for rows in np.split(order, [len(order) // 10])
    )
    network = jax.device_get(_train(fitted, held_out, jax.random.key(seed)))
    hidden = network.hidden / spread  # So that the file needs no scaler.
    framing = direction.framing
    return LengthPredictor(
        model=f"{direction.checkpoint.name} from {framing.source_lang} to {framing.target_lang}",
        fingerprint=_fingerprint(direction),
        ratio=float(ratio),
        hidden=tuple(map(tuple, compact(hidden))),
        hidden_bias=tuple(compact(network.hidden_bias - hidden @ centre)),
        output=tuple(compact(network.output)),
    )


def check_fits(predictor: LengthPredictor, direction: Direction) -> None:
    if not isinstance(predictor, LengthPredictor):
        raise JaxdebiasError("length_predictor takes an object. Read a file with its `load`")
    same_width = len(predictor.hidden[0]) == direction.facts.width
    if predictor.fingerprint != _fingerprint(direction) or not same_width:
        raise JaxdebiasError(
            f"this length predictor was fitted for {predictor.model}, which is another model or "
            "another pair of languages"
        )


def _fingerprint(direction: Direction) -> str:
    framing = direction.framing
    tags = str([list(framing.before), list(framing.after), framing.start, list(framing.forced)])
    return hashlib.sha256(direction.checkpoint.weight_sample + tags.encode()).hexdigest()[:16]


def _usable_pairs(
    direction: Direction, sources: Sequence[str], targets: Sequence[str]
) -> tuple[list[Part], Int[np.ndarray, " pair"]]:
    framing, pairs = direction.framing, []
    room = direction.facts.max_positions - len(framing.before) - len(framing.after)
    for line, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if target and 0 < len(direction.tokenizer.source.encode(source)) <= room:
            (part,) = whole_lines(direction, [(line, source)])
            pairs.append((part, len(direction.ways_to_write(target)[0])))
    if len(pairs) < _FEWEST_PAIRS:
        raise JaxdebiasError(f"a length predictor needs {_FEWEST_PAIRS} pairs, not {len(pairs)}")
    if len(pairs) < len(sources):
        warn(f"skipped {len(sources) - len(pairs):,} pair(s) that were empty or overlong")
    return [part for part, _ in pairs], np.array([length for _, length in pairs])


def _mean_states(direction: Direction, parts: Sequence[Part]) -> Float[np.ndarray, "pair width"]:
    by_width = defaultdict(list)
    for index, part in enumerate(parts):
        by_width[bucket(len(part.tokens), 16)].append(index)
    states = np.zeros((len(parts), direction.facts.width), np.float32)
    rows = _SENTENCES_AT_ONCE.get(direction.device.platform, 64)
    for width, indices in by_width.items():
        for start in range(0, len(indices), rows):
            chunk = indices[start : start + rows]
            sources, shape = [parts[index].tokens for index in chunk], (rows, width)
            arrays = pad_rows(sources, shape, np.int32), row_mask(sources, shape)
            means = _mean_state(direction.models[direction.device], *arrays)
            states[chunk] = jax.device_get(means)[: len(chunk)]
    return states


@jax.jit
def _mean_state(
    model: Model, tokens: Int[Array, "pair source"], mask: Bool[Array, "pair source"]
) -> Float[Array, "pair width"]:
    states = model.source_states(tokens, mask)
    return states.sum(axis=1, where=mask[..., None]) / jnp.maximum(mask.sum(axis=1), 1)[:, None]


def _error(network: _Network, examples: _Examples) -> Float[Array, ""]:
    """The mean absolute error in tokens. A squared error would chase misaligned pairs."""
    hidden = jnp.matmul(examples.states, network.hidden.T, precision=EXACT)
    logs = jnp.matmul(
        jax.nn.relu(hidden + network.hidden_bias[None]), network.output, precision=EXACT
    )
    return jnp.abs(examples.guesses * jnp.exp(logs) - examples.lengths).mean()


@jax.jit
def _train(fitted: _Examples, held_out: _Examples, key: Array) -> _Network:
    """Train from the constant ratio, and return the network of the best round on `held_out`."""
    import optax  # Translating with a predictor does not need it.

    (pairs, width), (first_key, key) = fitted.states.shape, jax.random.split(key)
    hidden = jax.random.normal(first_key, (_UNITS, width)) * 0.1 * width**-0.5
    start = _Network(hidden, jnp.zeros(_UNITS), jnp.zeros(_UNITS))
    schedule = optax.cosine_decay_schedule(1e-3, _ROUNDS * _STEPS_IN_ROUND)
    adam = optax.adamw(schedule, weight_decay=1.0)

    def step(carry: tuple, key: Array) -> tuple[tuple, None]:
        (network, state), rows = carry, jax.random.randint(key, (_BATCH,), 0, pairs)
        gradients = jax.grad(_error)(network, jax.tree.map(lambda array: array[rows], fitted))
        changes, state = adam.update(gradients, state, network)
        return (optax.apply_updates(network, changes), state), None

    def one_round(carry: tuple, keys: Array) -> tuple[tuple, tuple[_Network, Array]]:
        return jax.lax.scan(step, carry, keys)[0], (carry[0], _error(carry[0], held_out))

    keys = jax.random.split(key, (_ROUNDS, _STEPS_IN_ROUND))
    networks, errors = jax.lax.scan(one_round, (start, adam.init(start)), keys)[1]
    return jax.tree.map(lambda array: array[jnp.nanargmin(errors)], networks)
