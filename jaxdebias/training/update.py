"""The loss, and one step of Adam on it."""

import itertools
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Bool, Float, Key

from jaxdebias.models.layers import Dropout, Hidden
from jaxdebias.models.products import contract
from jaxdebias.training.batches import Batch, Side
from jaxdebias.training.parameters import Architecture, Weights, as_model
from jaxdebias.training.settings import Settings

BY_ROW = P(None, "row")
"""How a stack of batches is shared among the devices."""
_ADAM = optax.scale_by_adam(b1=0.9, b2=0.98, eps=1e-9)


class Learner(NamedTuple):
    weights: Weights
    adam: optax.ScaleByAdamState


@jax.jit
def new_learner(weights: Weights) -> Learner:
    return Learner(weights, _ADAM.init(weights))


def learning_rate(step: int | Array, settings: Settings) -> Float[Array, ""]:
    """Linear warm-up to the peak, then inverse square root decay. Steps count from 1."""
    progress = step / settings.warmup_steps
    return settings.learning_rate * jnp.minimum(progress, progress**-0.5)


@partial(jax.jit, static_argnames=("architecture", "settings", "mesh"), donate_argnames="learner")
def update(
    learner: Learner, batches: Batch, architecture: Architecture, settings: Settings, mesh: Mesh
) -> tuple[Learner, Float[Array, ""]]:
    """One step on a stack of batches. Returns the mean loss of a target token."""
    step, real = learner.adam.count + 1, batches.target.sentences > 0
    # A key for each row, so that its dropout is the same on any number of devices.
    rows = jnp.arange(real.shape[1])[None] * len(real) + jnp.arange(len(real))[:, None]
    key = jax.random.fold_in(jax.random.key(settings.seed), step)
    keys = jax.vmap(jax.vmap(partial(jax.random.fold_in, key)))(rows)

    def loss_of(weights: Weights, batch: Batch, keys: Array) -> Float[Array, ""]:
        dropout = _dropout(settings.dropout, keys) if settings.dropout else None
        return summed_loss(weights, batch, architecture, settings.label_smoothing, dropout)

    @jax.shard_map(mesh=mesh, in_specs=(P(), BY_ROW), out_specs=P(), check_vma=False)
    def totals(weights: Weights, share: tuple[Batch, Array]) -> tuple[Array, Weights]:
        """Sum loss and gradients over each device's own rows first, and then across the devices."""

        def add(total: tuple, inputs: tuple[Batch, Array]) -> tuple[tuple, None]:
            return optax.tree.add(total, jax.value_and_grad(loss_of)(weights, *inputs)), None

        nothing = (jnp.float32(0), optax.tree.zeros_like(weights))
        return jax.lax.psum(jax.lax.scan(add, nothing, share)[0], "row")

    loss, gradients = optax.tree.scale(1 / real.sum(), totals(learner.weights, (batches, keys)))
    gradients, _ = optax.clip_by_global_norm(settings.clip_norm).update(gradients, ())
    directions, adam = _ADAM.update(gradients, learner.adam)
    weights = optax.tree.add_scale(learner.weights, -learning_rate(step, settings), directions)
    return Learner(weights, adam), loss


def summed_loss(
    weights: Weights,
    batch: Batch,
    architecture: Architecture,
    smoothing: float = 0.0,
    dropout: Dropout = None,
) -> Float[Array, ""]:
    """The cross-entropy of all target tokens, with `smoothing` spread over the vocabulary."""
    model, (source, target) = as_model(architecture, weights), jax.tree.map(jnp.asarray, batch)
    config, start = architecture.config, architecture.start
    states = model.read(source.tokens, _same_sentence(source, source), source.positions, dropout)
    hidden, _ = model.decode(
        model.memorize(states, _same_sentence(target, source)),
        jnp.where(target.positions == 0, start, jnp.roll(target.tokens, 1, axis=1)),
        target.positions,
        [model.decoder.over_sequence(_same_sentence(target, target))] * config.decoder.layers,
        dropout,
    )

    # The wanted logit and the mean logit are linear in the table, so only the normaliser, and
    # not its much larger gradient, needs a pass over the vocabulary.
    if architecture.adds_pad:
        table, bias = jnp.asarray(weights["embedding"]), jnp.asarray(weights["output_bias"])
    else:
        table, own_bias = jax.tree.map(jnp.asarray, model.output_layer)
        bias = jnp.zeros(len(table), jnp.float32) if own_bias is None else own_bias
    logits = contract("srw,tw->srt", hidden, table, config) + bias[None, None]
    rows = (1 - smoothing) * table[target.tokens] + smoothing * table.mean(axis=0)[None, None]
    offsets = (1 - smoothing) * bias[target.tokens] + smoothing * bias.mean()
    losses = jax.nn.logsumexp(logits, axis=-1) - (hidden * rows).sum(axis=-1) - offsets
    return losses.sum(where=target.sentences > 0)


def _same_sentence(queries: Side, keys: Side) -> Bool[Array, "row query key"]:
    return jnp.equal(queries.sentences[:, :, None], keys.sentences[:, None, :])


def _dropout(rate: float, keys: Key[Array, " row"]) -> Dropout:
    """Dropout with a new mask at each call. Random bits are slow, so each value gets only 8."""
    calls, dropped = itertools.count(), min(round(256 * rate), 255)

    def drop(x: Hidden) -> Hidden:
        call, size = next(calls), x[0].size // 4
        words = jax.vmap(lambda key: jax.random.bits(jax.random.fold_in(key, call), (size,)))(keys)
        kept = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(x.shape) >= dropped
        return jnp.where(kept, x * (256 / (256 - dropped)), 0)

    return drop
