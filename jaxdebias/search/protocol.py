"""All that the search knows about a model."""

from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.search.token_scores import TokenScores, summarize

Memory: TypeAlias = Any
"""A pytree that `encode` makes and `step` reads. Each array's first axis is the sentence.

Sources are padded, so keep their mask in it.
"""

Cache: TypeAlias = Any
"""A pytree that the model owns. The search only hands it from one step to the next."""


class StepOutput(NamedTuple):
    """What a model returns for one step.

    Attributes:
        logits: For each row's next token. They need not be normalised.
        cache: For the next step.
        attention: Each row's weights on the source tokens. Coverage methods need it.
        overflowed: The cache had no room for this sentence, so it is repeated with more `headroom`.
    """

    logits: Float[Array, "sentence beam token"]
    cache: Cache
    attention: Float[Array, "sentence beam source"] | None = None
    overflowed: Bool[Array, " sentence"] | None = None


class DetailedOutput(StepOutput):
    """A `StepOutput` with what our own models have found on the way.

    The details are no fields. So a wrapper that changes the output loses them, as it must.
    """

    summary: TokenScores | None = None
    """Of the logits. The CPU kernels make it as they write them."""
    listed: Int[Array, "sentence beam listed"] | None = None
    """If the logits are those of a few tokens for each row: these tokens, padded with -1."""
    alignment: tuple[Float[Array, "sentence beam source"], ...] | None = None
    """The attention that aligns words best, which need not be the one that counts as coverage.

    It has two parts: for the token that this step writes, and for the one that it reads.
    """


def summary_of(output: StepOutput) -> TokenScores:
    """That of any model's logits."""
    return getattr(output, "summary", None) or summarize(output.logits.astype(jnp.float32))


@runtime_checkable
class SearchModel(Protocol):
    """An encoder-decoder that is a pytree, so that its weights are arguments and not constants."""

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> Memory:
        """Read some sources.

        Args:
            tokens: Their ids, padded on the right.
            mask: False on the padding.

        Returns:
            A pytree whose arrays have the sentence as their first axis.
        """

    def init_cache(self, memory: Memory, *, beam_size: int, steps: int, headroom: int) -> Cache:
        """Make room for a batch.

        Args:
            memory: From `encode`.
            beam_size: The rows of each sentence.
            steps: The most tokens in a row.
            headroom: A factor on the size. A cache that cannot overflow ignores it.

        Returns:
            An empty cache: any pytree.
        """

    def step(
        self,
        memory: Memory,
        cache: Cache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        """Extend row `parents[s, i]` of the last step by `tokens[s, i]`, as the new row `i`.

        Args:
            memory: From `encode`.
            cache: From `init_cache`, or the last step.
            tokens: Each new row's latest token.
            parents: The last step's row that each new row extends. It is -1 for a row that is not
                in use, whose results may be anything.
            positions: Each sentence's number of steps so far. At 0 a new sentence starts in its
                slot, whatever the cache still holds.

        Returns:
            The logits for the next token, and the new cache.
        """


@runtime_checkable
class ShortlistModel(SearchModel, Protocol):
    """A model that can save work by scoring only some tokens, as the fast mode asks."""

    def restrict(self, memory: Memory, shortlist: Int[Array, "sentence token"]) -> Memory:
        """Make `step` return the logits of these tokens only, in this order.

        A checkpoint's own lexical shortlist ends in fillers of -1, which must get no probability.
        """
