"""What translating and scoring need from an architecture, beyond the search's own protocol."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

from jaxtyping import Array, Bool, Float, Int

from jaxdebias.files.writing import Paths
from jaxdebias.models.attention import AlignmentHead
from jaxdebias.models.config import NetworkConfig, StackConfig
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
    """Its input and its output then share `max_positions`."""


def facts_of(config: NetworkConfig, decoder: StackConfig) -> Facts:
    sizes = decoder.vocab_size, config.max_positions, config.width, decoder.layers, decoder.heads
    return Facts(*sizes, config.dtype, config.kernels, config.mesh is not None)


class Model(ShortlistModel, Protocol):
    """A pytree. An input is the source's tokens, framed by its family's `Framing`."""

    @property
    def facts(self) -> Facts: ...

    def with_attention(self, layer: int, head: int | None) -> Self:
        """The model that reports this attention map. With no head, the mean of the layer's."""

    def with_alignment(self, heads: Sequence[AlignmentHead]) -> Self:
        """The model whose alignment is the mean of these heads."""

    def scratch_bytes(self, memory: Memory, cache: Cache) -> int:
        """The temporaries of a batch with these shapes, apart from its logits."""

    def after(self, tokens: Sequence[int]) -> Self:
        """The model that has read these tokens, with which all of its prompts begin."""

    def score_targets(
        self,
        source: Int[Array, "sentence source"],
        mask: Bool[Array, "sentence source"],
        targets: PrefixTree,
    ) -> Forced:
        """Make the model write the targets."""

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
    """Tells this model from one that was later saved under the same name."""
    weight_sample: bytes = b""
    """Some weights, which are the same in whichever dtype the model was loaded."""
    files: Paths = ()
    fingerprint: str = ""
    """A digest of some values of every weight. What is measured of the model is kept under it."""
    fast_output: Callable[[], FastOutput | None] = lambda: None
    """It is made when it is first needed."""
