"""A language model, as the search and forced scoring see it.

Its source is the prompt. The prompt's last token is the first input of every hypothesis, in the
place of an encoder-decoder's start token. All others are read once, and shared by the beam.
"""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxdebias.models import tree_cache
from jaxdebias.models.attention import (
    MASKED,
    Attended,
    AttentionMask,
    Heads,
    KeysAndValues,
    attend,
    lay_out,
    split_by_head,
)
from jaxdebias.models.base import BaseModel, Shortlisted
from jaxdebias.models.language_model import Context, LanguageModel
from jaxdebias.models.layers import Hidden
from jaxdebias.models.output_layer import Forced
from jaxdebias.models.path_attention import Paths
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.models.transformer import AttentionMaps
from jaxdebias.models.tree_cache import TreeCache
from jaxdebias.runtime.compilation import program
from jaxdebias.runtime.shapes import pad_rows, round_up, row_mask
from jaxdebias.search.protocol import StepOutput


class _Memory(NamedTuple):
    prompt: Context
    last_token: Int[Array, " sentence"]
    shortlisted: Shortlisted | None = None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DecoderOnly(BaseModel):
    """A `LanguageModel` as a `Model`."""

    decoder_only: ClassVar[bool] = True
    network: LanguageModel
    opening: Context | None = None
    """The KV cache of the prefix that all prompts share. The sources then hold only the rest."""

    def after(self, tokens: Sequence[int]) -> "DecoderOnly":
        shape = (1, round_up(len(tokens), 32))
        arrays = jax.device_put((pad_rows([tokens], shape, np.int32), row_mask([tokens], shape)))
        return dataclasses.replace(self, opening=_read_opening(self, *arrays))

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> _Memory:
        last = jnp.maximum(mask.sum(axis=1) - 1, 0)
        prompt, _ = self.read(tokens, jnp.arange(mask.shape[1])[None] < last[:, None])
        return _Memory(prompt, tokens[jnp.arange(len(last)), last])

    def read(
        self, tokens: Int[Array, "sentence row"], mask: Bool[Array, "sentence row"]
    ) -> tuple[Context, Hidden]:
        """The keys, values and last states of tokens that follow the opening."""
        start = jnp.zeros(len(tokens), jnp.int32) + (self.opening.end if self.opening else 0)
        positions = start[:, None] + jnp.arange(tokens.shape[1], dtype=jnp.int32)[None]
        hidden, _, seen = self._at_once(tokens, positions, mask[:, None], mask, [])
        return Context(split_by_head(seen, self.network.config), mask, start), hidden

    def init_cache(
        self, memory: _Memory, *, beam_size: int, steps: int, headroom: int
    ) -> TreeCache:
        config, sentences = self.network.config, len(memory.last_token)
        return tree_cache.empty_cache(config, config.decoder, sentences, beam_size, steps, headroom)

    def scratch_bytes(self, memory: _Memory, cache: TreeCache) -> int:
        return self._scratch_bytes(self._with(memory.prompt), cache)

    def step(
        self,
        memory: _Memory,
        cache: TreeCache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        live = parents >= 0
        config, pools, now = self.network.config, list(cache.layers), positions[:, None]
        ancestors, overflowed = tree_cache.branch(cache, parents, positions)
        nodes, counts = (jnp.repeat(a, config.group, axis=1) for a in (ancestors, (now + 1) * live))
        distances = (now - jnp.arange(ancestors.shape[2])[None])[..., None]
        paths = {
            reach: Paths(nodes, jnp.where(reach.hides(distances), jnp.float32(MASKED), 0), counts)
            for reach in dict.fromkeys(config.reaches)
        }

        def to_ancestors(layer: int, queries: Heads, keys: Heads, values: Heads) -> Attended:
            found, pools[layer] = tree_cache.attend_to_ancestors(
                pools[layer], queries, keys, values, paths[config.reaches[layer]], config
            )
            return found

        tokens = jnp.where(now == 0, memory.last_token[:, None], tokens)
        places = jnp.broadcast_to(memory.prompt.end[:, None] + now, tokens.shape)
        hidden, maps = self.network(tokens, places, self._with(memory.prompt), to_ancestors, live)
        cache = TreeCache(pools, ancestors)
        return self._step_output(hidden, live, memory.shortlisted, cache, maps, overflowed)

    def score_targets(self, source: Array, mask: Array, targets: PrefixTree) -> Forced:
        prompt, last_token, _ = self.encode(source, mask)
        tokens = jnp.asarray(targets.token).at[:, 0].set(last_token)
        positions = prompt.end[:, None] + targets.depth
        hidden, maps, _ = self._at_once(
            tokens, positions, targets.sees, targets.has_children, [prompt]
        )
        return self.network.output_layer.forced(hidden, maps, targets, self.network.config)

    def source_states(self, source: Array, mask: Array) -> Hidden:
        return self.read(source, mask)[1]

    def _with(self, *parts: Context) -> list[Context]:
        """These contexts, after the shared opening if there is one."""
        return [self.opening, *parts] if self.opening else [*parts]

    def _at_once(
        self,
        tokens: Int[Array, "sentence row"],
        positions: Int[Array, "sentence row"],
        sees: Bool[Array, "sentence #row row"],
        live: Bool[Array, "sentence row"],
        prompt: list[Context],
    ) -> tuple[Hidden, AttentionMaps, list[KeysAndValues]]:
        """Run all rows of a sequence or of a tree together. No row sees a later one."""
        config, seen, masks = self.network.config, [], {}
        counts = jnp.repeat(live * jnp.arange(1, live.shape[1] + 1)[None], config.group, axis=1)
        for reach in dict.fromkeys(config.reaches):
            visible = sees & ~reach.hides(positions[:, :, None] - positions[:, None, :])
            bias = jnp.where(jnp.repeat(visible, config.group, axis=1), 0, jnp.float32(MASKED))
            masks[reach] = AttentionMask(bias[:, None], counts)

        def to_each_other(layer: int, queries: Heads, keys: Heads, values: Heads) -> Attended:
            seen.append(lay_out(keys, values, config))
            return attend(queries, seen[-1], masks[config.reaches[layer]], config)

        return *self.network(tokens, positions, self._with(*prompt), to_each_other, live), seen


@program()
def _read_opening(model: DecoderOnly, tokens: Array, mask: Array) -> Context:
    return model.read(tokens, mask)[0]
