"""How a checkpoint's tensors map onto the parameters of our networks."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.checkpoints.weights import filled_model, tensor_name
from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.models.config import ACTIVATIONS
from jaxdebias.models.encoder_decoder import EncoderDecoder

_SOURCE, _TARGET = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
_SHARED, _HEAD, _BIAS = "shared.weight", "lm_head.weight", "final_logits_bias"


@dataclasses.dataclass(frozen=True)
class Blueprint:
    """The mapping for an encoder-decoder of `transformers`. Other layouts subclass it."""

    config: Any
    """The network's config, as the checkpoint's settings give it."""
    renames: Mapping[str, Any]
    """Substitutions that, in order, turn one of our parameter paths into a tensor's name."""
    positions: Callable[[Tensors, str], Float[np.ndarray, "position width"]] | None = None
    """Returns the table of absolute positions for `encoder` or `decoder`."""
    banned: Sequence[int] = ()
    """Tokens that get no probability."""
    obeys_tie: bool = True
    """False for T5, whose configs may claim a tie although the output layer has its own weights."""
    fits_float16: bool = True
    """False for families whose activations overflow in float16."""
    tables: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The tensor's name for each embedding and for the output layer. `resolve` sets it."""

    def build(self, tensors: Tensors, arithmetic: dict[str, Any], device: jax.Device) -> Any:
        """The `Model` with these tensors as its weights."""
        resolved = self.resolve(tensors)
        config = dataclasses.replace(resolved.config, **arithmetic)
        return EncoderDecoder(filled_model(config, partial(resolved.stored, tensors), device))

    def resolve(self, tensors: Tensors) -> Self:
        """Check the config against the tensors, which decide whether the embeddings are tied."""
        self.check_config(tensors, encoder=self.config.encoder, decoder=self.config.decoder)
        source, target, output = self._table_names(tensors)
        must_be_tied = self.config.tied_output and self.obeys_tie and not tensors.untied
        if must_be_tied and not tensors.same(target, output):
            tensors.warnings.append(
                f"{tensors.origin}: config.json ties the output layer to the embedding, so the "
                f"{_HEAD} that differs from it is not used"
            )
            output = target
        has_bias = _BIAS in tensors.by_name and tensors.by_name[_BIAS]().any()
        config = dataclasses.replace(
            self.config,
            shared_embeddings=tensors.same(source, target),
            tied_output=must_be_tied or tensors.same(target, output),
            output_bias=bool(self.banned or has_bias),
        )
        tables = {"embedding": source, "target_embedding": target, "output": output}
        return dataclasses.replace(self, config=config, tables=tables)

    def stored(self, tensors: Tensors, path: str, shape: tuple[int, ...]) -> np.ndarray:
        """The value of our parameter `path`."""
        if path == "output_bias":
            bias = np.zeros(shape, np.float32)
            if _BIAS in tensors.by_name:
                bias[:] = tensors.get(_BIAS, (1, *shape))[0]
            bias[np.isin(np.arange(len(bias)), self.banned)] = -np.inf
            return bias
        if self.positions and path.endswith(".positions"):
            return self.positions(tensors, path.removesuffix(".positions"))
        return tensors.get(self.tables.get(path) or tensor_name(path, self.renames), shape)

    def weight_sample(self, tensors: Tensors) -> bytes:
        """A few weights that identify the model, in whichever dtype it is loaded."""
        layer, hidden_width = self.sampled_layer()
        shape = (self.config.width, hidden_width)
        weight = self.stored(tensors, f"{layer}.feed_forward.down.weight", shape)
        return weight[:8].astype(jnp.bfloat16).tobytes()

    def sampled_layer(self) -> tuple[str, int]:
        """The path and hidden width of the layer of `weight_sample`. Saved files depend on it."""
        return f"encoder.layers.{self.config.encoder.layers - 1}", self.config.encoder.hidden_width

    def check_config(self, tensors: Tensors, **stacks: Any) -> None:
        """Refuse an unknown activation, and a stack that has fewer layers than the tensors do."""
        if (activation := self.config.activation) not in ACTIVATIONS:
            raise unknown_name(f"activation in {tensors.origin}:", activation, ACTIVATIONS)
        for side, stack in stacks.items():
            path = f"{side}.layers.{stack.layers}.feed_forward.down.weight"
            if (extra := tensor_name(path, self.renames)) in tensors.by_name:
                raise JaxdebiasError(
                    f"{tensors.origin}: config.json gives the {side} {stack.layers} layer(s), but "
                    f"the weights hold more, such as {extra}"
                )

    def _table_names(self, tensors: Tensors) -> tuple[str, str, str]:
        """The tensors of the source's embedding, the target's embedding and the output layer."""
        head = [_HEAD] if self.config.tied_output else []
        if self.config.shared_embeddings:
            source = tensors.first_name(_SOURCE, _SHARED, _TARGET, *head)
            target = tensors.first_name(_TARGET, source)
        else:
            source, target = tensors.first_name(_SOURCE), tensors.first_name(_TARGET, *head)
        return source, target, tensors.first_name(_HEAD, *([target] if head else []))
