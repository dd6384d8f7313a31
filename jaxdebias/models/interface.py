"""What translating and scoring need from an architecture, beyond the search's own protocol."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

from jaxtyping import Array, Bool, Float, Int

from jaxdebias.files.writing import Paths
from jaxdebias.models.attention import AlignmentHead
from jaxdebias.models.fast_output import FastOutput
from jaxdebias.models.output_layer import Forced
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.search.protocol import Cache, Memory, ShortlistModel
from jaxdebias.tokenization.tokenizer import Tokenizer


class Facts(NamedTuple):
    """A model's sizes, and how it computes."""

    vocab_size: int
    max_positions: int
    width: int
    layers: int
    heads: int
    dtype: str
    kernels: bool
    sharded: bool
    decoder_only: bool = False
    """If so, its input and its output share `max_positions`."""


class Model(ShortlistModel, Protocol):
    """A model as a pytree. Its input is the source's tokens, with the family's `Framing`."""

    @property
    def facts(self) -> Facts: ...

    def with_attention(self, layer: int, head: int | None) -> Self:
        """A copy that returns this attention map. With no head, it is the mean of the layer's."""

    def with_alignment(self, heads: Sequence[AlignmentHead]) -> Self:
        """A copy whose word alignment is the mean of these heads."""

    def scratch_bytes(self, memory: Memory, cache: Cache) -> int:
        """An estimate of a step's temporary memory for these shapes, apart from the logits."""

    def after(self, tokens: Sequence[int]) -> Self:
        """A copy that holds the KV cache of this prefix, which all of its prompts share."""

    def score_targets(
        self,
        source: Int[Array, "sentence source"],
        mask: Bool[Array, "sentence source"],
        targets: PrefixTree,
    ) -> Forced:
        """Score the targets by teacher forcing."""

    def source_states(
        self, source: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> Float[Array, "sentence source width"]:
        """The last layer's states for the input, from which its output's length is predicted."""


class Checkpoint(NamedTuple):
    """A loaded model with its tokenizer."""

    name: str
    """The folder, or the hub name with its commit."""
    model: Model
    tokenizer: Tokenizer
    identity: Callable[[], str] = str
    """Returns an identifier that changes if another model is saved under the same name."""
    weight_sample: bytes = b""
    """Some weights, which are the same in whichever dtype the model was loaded."""
    files: Paths = ()
    fingerprint: str = ""
    """A digest of some values of every tensor. It is the cache key of the model's profile."""
    fast_output: Callable[[], FastOutput | None] = lambda: None
    """Returns the fast mode's output layer, which is built on first use."""
