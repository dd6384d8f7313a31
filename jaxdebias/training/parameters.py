"""The trainable weights as a flat dictionary, and the Transformer that they make."""

from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxdebias.checkpoints.families.marian import position_table
from jaxdebias.checkpoints.weights import named_parameters
from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.transformer import Transformer

Weights: TypeAlias = dict[str, Float[Array | np.ndarray, "..."]]
"""The parameters by their paths, always in float32."""


class Architecture(NamedTuple):
    """How `Weights` make a model."""

    config: TransformerConfig
    start: int
    """The decoder's first input."""
    adds_pad: bool = False
    """True for a new Marian model, whose weights leave out the sinusoids and the pad token."""
    fixed: tuple[str, ...] = ()
    """The suffixes of the paths of frozen weights."""
    fixes_start: bool = False
    """Whether the start token's embedding is frozen."""


def initial_weights(config: TransformerConfig, seed: int) -> Weights:
    rng, weights = np.random.default_rng(seed), {}
    for name, parameter in named_parameters(Transformer.outline(config)):
        size, *rest = shape = parameter.get_value().shape
        if name == "embedding":
            weights[name] = rng.normal(0, config.width**-0.5, (size - 1, *rest))
        elif name == "output_bias":
            weights[name] = np.zeros(size - 1)
        elif not rest:
            weights[name] = np.ones(shape) if name.endswith("norm.weight") else np.zeros(shape)
        elif not name.endswith(".positions"):
            # Half of Glorot's variance, so that each residual branch starts weaker than its input.
            reach = (3 / sum(shape)) ** 0.5
            weights[name] = rng.uniform(-reach, reach, shape)
    return {name: values.astype(np.float32) for name, values in weights.items()}


def as_model(architecture: Architecture, weights: Weights) -> Transformer:
    config, start = architecture.config, architecture.start
    complete = {
        name: jax.lax.stop_gradient(values) if name.endswith(architecture.fixed) else values
        for name, values in weights.items()
    }
    if architecture.adds_pad:  # Pad is the start token: a zero vector that is never produced.
        complete["embedding"] = jnp.pad(weights["embedding"], ((0, 1), (0, 0)))
        complete["output_bias"] = jnp.pad(weights["output_bias"], (0, 1), constant_values=-jnp.inf)
        complete["encoder.positions"] = complete["decoder.positions"] = position_table(config)
    if architecture.fixes_start:
        name = "embedding" if config.shared_embeddings else "target_embedding"
        table = jnp.asarray(complete[name])
        complete[name] = table.at[start].set(jax.lax.stop_gradient(table[start]))
    model = Transformer.outline(config)
    for name, parameter in named_parameters(model):
        parameter.set_value(jnp.asarray(complete[name]))
    return model


def mean_weights(weights: list[Weights]) -> Weights:
    return jax.tree.map(lambda *arrays: np.mean(arrays, axis=0), *weights)
