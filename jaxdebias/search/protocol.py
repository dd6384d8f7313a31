"""All that the search knows about a model."""

from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from jaxtyping import Array, Bool, Float, Int

Memory: TypeAlias = Any
"""A pytree that `encode` makes and `step` reads. Each array's first axis is the sentence.

The search pads its other axes with trailing zeros to fit a longer source, so keep the mask in it.
"""

Cache: TypeAlias = Any
"""A pytree that the model owns. The search only hands it from one step to the next."""


class StepOutput(NamedTuple):
    """What a model returns for one step."""

    logits: Float[Array, "sentence beam token"]
    cache: Cache
    attention: Float[Array, "sentence beam source"] | None = None
    """Coverage methods need it."""
    overflowed: Bool[Array, " sentence"] | None = None
    """The cache had no room for this sentence. The search repeats it with more `headroom`."""


@runtime_checkable
class SearchModel(Protocol):
    """An encoder-decoder that is a pytree, so that its weights are arguments and not constants."""

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> Memory:
        """Read sources that are padded on the right."""

    def init_cache(self, memory: Memory, *, beam_size: int, steps: int, headroom: int) -> Cache:
        """An empty cache for up to `steps` tokens. One that cannot overflow ignores `headroom`."""

    def step(
        self,
        memory: Memory,
        cache: Cache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        """Extend row `parents[s, i]` of the last step by `tokens[s, i]`, as the new row `i`.

        Position 0 starts a new sentence in that slot, whatever the cache still holds.
        """


@runtime_checkable
class ShortlistModel(SearchModel, Protocol):
    """A model that can save work by scoring only some tokens, as the fast mode asks."""

    def restrict(self, memory: Memory, shortlist: Int[Array, "sentence token"]) -> Memory:
        """Make `step` return the logits of these tokens only, in this order."""
