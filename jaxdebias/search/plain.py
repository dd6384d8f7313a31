"""The search's protocol for a model that knows nothing of batches and beams."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdebias.errors import JaxdebiasError
from jaxdebias.search.protocol import Cache, Memory, SearchModel, StepOutput


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PlainModel(SearchModel):
    """Three functions of one sentence and one hypothesis. States are gathered at every step.

    Attributes:
        params: Any pytree, such as a Flax module. It is each function's first argument.
        encoder: `(params, tokens, mask) -> memory`. Sources are padded, so keep the mask
            in the memory.
        initial_state: `(params, memory, steps) -> state`, where `steps` bounds the output length.
        decoder: `(params, memory, state, token, position) -> (logits, state, attention)`, where
            attention is over the source tokens, or None.
    """

    params: Any
    encoder: Callable[..., Any] = dataclasses.field(metadata={"static": True})
    initial_state: Callable[..., Any] = dataclasses.field(metadata={"static": True})
    decoder: Callable[..., Any] = dataclasses.field(metadata={"static": True})

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> Memory:
        return jax.vmap(partial(self.encoder, self.params))(tokens, mask)

    def init_cache(self, memory: Memory, *, beam_size: int, steps: int, headroom: int) -> Cache:
        states = jax.tree.map(
            lambda array: jnp.repeat(array[:, None], beam_size, axis=1),
            jax.vmap(lambda one: self.initial_state(self.params, one, steps))(memory),
        )
        return states, jnp.zeros((steps, 0))  # An empty array carries `steps` in its shape.

    def step(
        self,
        memory: Memory,
        cache: Cache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        states, steps = cache

        def one_sentence(memory: Any, states: Any, tokens: Any, parents: Any, position: Any) -> Any:
            inherited = jax.tree.map(
                lambda first, rows: jnp.where(
                    position == 0, jnp.asarray(first)[None], rows[parents]
                ),
                self.initial_state(self.params, memory, len(steps)),
                states,
            )
            decode = partial(self.decoder, self.params, memory)
            return _checked(jax.vmap(decode, (0, 0, None))(inherited, tokens, position), inherited)

        logits, states, attention = jax.vmap(one_sentence)(
            memory, states, tokens, parents, positions
        )
        return StepOutput(logits, (states, steps), attention)


def _checked(returned: Any, states: Any) -> Any:
    """A wrong order would otherwise fail deep inside the search."""
    contract = "the decoder must return (logits, state, attention or None)"
    if not isinstance(returned, tuple | list) or len(returned) != 3:
        raise JaxdebiasError(contract)
    given, taken = jax.tree.map(jnp.shape, (states, returned[1]))
    if given != taken:
        raise JaxdebiasError(
            f"{contract}, and keep the state's shapes. "
            f"Over the beam, it was given {given} and returned {taken}"
        )
    return returned
