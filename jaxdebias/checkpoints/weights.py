"""Fill the Transformer with a checkpoint's tensors."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.errors import JaxdebiasError, unknown_name, warn
from jaxdebias.kernels.packing import Arena
from jaxdebias.models.config import ACTIVATIONS, TransformerConfig
from jaxdebias.models.encoder_decoder import EncoderDecoder
from jaxdebias.models.layers import Weights
from jaxdebias.models.products import as_matrix
from jaxdebias.models.sharding import layout_of_parameter
from jaxdebias.models.transformer import Transformer
from jaxdebias.runtime.devices import usable_cores

_Network = TypeVar("_Network", bound=nnx.Module)
_SOURCE, _TARGET = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
_SHARED, _HEAD, _BIAS = "shared.weight", "lm_head.weight", "final_logits_bias"


class Blueprint(NamedTuple):
    """How a family's checkpoint maps onto the Transformer."""

    config: TransformerConfig
    """The config, with the ties between tables that the checkpoint claims. `resolve` tests them."""
    renames: Mapping[str, Any]
    """Substitutions that, in order, turn one of our parameter paths into a tensor's name."""
    positions: Callable[[Tensors, str], Float[np.ndarray, "position width"]] | None = None
    """The table of absolute positions for `encoder` or `decoder`."""
    banned: Sequence[int] = ()
    """Tokens that get no probability at all."""
    obeys_tie: bool = True
    """False for T5, whose configs may claim a tie although the output layer has its own weights."""

    def build(
        self, tensors: Tensors, arithmetic: dict[str, Any], device: jax.Device
    ) -> EncoderDecoder:
        config, tables = self.resolve(tensors)
        config = dataclasses.replace(config, **arithmetic)
        return EncoderDecoder(filled_model(config, partial(self.stored, tensors, tables), device))

    def resolve(self, tensors: Tensors) -> tuple[TransformerConfig, dict[str, str]]:
        """The config with the ties that hold, and the tensor's name for each table of tokens."""
        if self.config.activation not in ACTIVATIONS:
            raise unknown_name(
                f"activation in {tensors.origin}:", self.config.activation, ACTIVATIONS
            )
        self._check_depth(tensors)
        tables = _table_names(self.config, tensors)
        embedding = tables["target_embedding"]
        must_be_tied = self.config.tied_output and self.obeys_tie and not tensors.untied
        if must_be_tied and not tensors.same(embedding, tables["output"]):
            warn(
                f"{tensors.origin}: config.json ties the output layer to the embedding, so the "
                f"{_HEAD} that differs from it is not used"
            )
            tables["output"] = embedding
        config = dataclasses.replace(
            self.config,
            shared_embeddings=tensors.same(tables["embedding"], tables["target_embedding"]),
            tied_output=tensors.same(tables["target_embedding"], tables["output"]),
            output_bias=bool(self.banned) or np.any(tensors.by_name.get(_BIAS, int)()).item(),
        )
        return config, tables

    def stored(
        self, tensors: Tensors, tables: Mapping[str, str], path: str, shape: tuple[int, ...]
    ) -> np.ndarray:
        if path == "output_bias":
            return output_bias(tensors, shape[0], self.banned)
        if self.positions and path.endswith(".positions"):
            return self.positions(tensors, path.removesuffix(".positions"))
        return tensors.get(tables.get(path) or tensor_name(path, self.renames), shape)

    def _check_depth(self, tensors: Tensors) -> None:
        for side in ("encoder", "decoder"):
            layers = getattr(self.config, side).layers
            beyond = tensor_name(f"{side}.layers.{layers}.feed_forward.down.weight", self.renames)
            if beyond in tensors.by_name:
                raise JaxdebiasError(
                    f"{tensors.origin}: config.json gives the {side} {layers} layer(s), but the "
                    f"weights hold more, such as {beyond}"
                )

    def weight_sample(self, tensors: Tensors) -> bytes:
        """Some weights that tell models apart, the same in whichever type they are loaded."""
        config = self.config
        path = f"encoder.layers.{config.encoder.layers - 1}.feed_forward.down.weight"
        shape = (config.width, config.encoder.hidden_width)
        rows = tensors.get(tensor_name(path, self.renames), shape)[:8]
        return rows.astype(jnp.bfloat16).tobytes()


def filled_model(
    config: TransformerConfig,
    stored: Callable[[str, tuple[int, ...]], np.ndarray],
    device: jax.Device | None,
) -> Transformer:
    return fill(Transformer.outline(config), stored, device)


def fill(
    model: _Network, stored: Callable[[str, tuple[int, ...]], np.ndarray], device: jax.Device | None
) -> _Network:
    """Give an outline its parameters from `stored(path, shape)`, converted on all cores.

    Each goes to its devices as soon as it is read, so the host holds only a few at a time.
    """
    config, arena = model.config, Arena()  # type: ignore[attr-defined]

    def fill_one(path: str, parameter: nnx.Param) -> None:
        expected = parameter.get_value()
        tensor = stored(path, expected.shape)
        if isinstance(parameter, Weights):
            value = as_matrix(tensor, config, arena)
        else:
            value = np.ascontiguousarray(tensor, expected.dtype)
        where = device if config.mesh is None else layout_of_parameter(config.mesh, path, value)
        parameter.set_value(jax.block_until_ready(jax.device_put(value, where, may_alias=True)))

    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        list(pool.map(fill_one, *zip(*named_parameters(model), strict=True)))
    return model


def named_parameters(model: nnx.Module) -> Iterator[tuple[str, nnx.Param]]:
    for path, node in nnx.iter_graph(model):
        if isinstance(node, nnx.Param):
            yield ".".join(map(str, path)), node


def tensor_name(path: str, renames: Mapping[str, Any]) -> str:
    for pattern, replacement in renames.items():
        path = re.sub(pattern, replacement, path)
    return path


def _table_names(config: TransformerConfig, tensors: Tensors) -> dict[str, str]:
    head = [_HEAD] if config.tied_output else []
    if config.shared_embeddings:
        source = tensors.first_name(_SOURCE, _SHARED, _TARGET, *head)
        target = tensors.first_name(_TARGET, source)
    else:
        source, target = tensors.first_name(_SOURCE), tensors.first_name(_TARGET, *head)
    output = tensors.first_name(_HEAD, *([target] if config.tied_output else []))
    return {"embedding": source, "target_embedding": target, "output": output}


def output_bias(tensors: Tensors, size: int, banned: Sequence[int]) -> Float[np.ndarray, " token"]:
    bias = np.zeros(size, np.float32)
    if _BIAS in tensors.by_name:
        bias[:] = tensors.get(_BIAS, (1, size))[0]
    bias[np.isin(np.arange(size), banned)] = -np.inf
    return bias
