"""Compile the product's programs for an H100 or a T4, with no GPU at hand, and count their work.

It needs the `cuda` extra, or the folder that `scripts/gpu-compiler` fills on `PYTHONPATH`.
Nothing is autotuned and nothing is timed.
"""

import dataclasses
import os
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import typer
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxdebias as jd
from benchmarks import workload
from benchmarks.common import publish
from benchmarks.speed.hlo import Module
from jaxdebias.checkpoints.weights import filled_model
from jaxdebias.models.config import StackConfig, TransformerConfig
from jaxdebias.models.decoder_only import DecoderOnly
from jaxdebias.models.encoder_decoder import EncoderDecoder
from jaxdebias.models.interface import Model
from jaxdebias.models.language_model import LanguageModel, LanguageModelConfig, Reach
from jaxdebias.models.positions import Rotary
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.models.tree_cache import TreeCache
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.method import DEFAULT_METHOD, as_method
from jaxdebias.search import planning, programs
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Request
from jaxdebias.search.rules import rules_for
from jaxdebias.search.state import new_task
from jaxdebias.training.batches import Batch, Side
from jaxdebias.training.parameters import Architecture, initial_weights
from jaxdebias.training.settings import PRESETS
from jaxdebias.training.update import new_learner, update

_TARGET = """
gpu_device_info {
  threads_per_block_limit: 1024 threads_per_warp: 32 shared_memory_per_block: 49152
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  %s
}
platform_name: "CUDA"
dnn_version_info { major: 9 minor: 10 }
device_description_str: "%s"
"""
_CARDS = {
    "h100": (
        """threads_per_core_limit: 2048 core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
        shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
        memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84942979072
        cuda_compute_capability { major: 9 }""",
        "NVIDIA H100 80GB HBM3",
    ),
    "t4": (
        """threads_per_core_limit: 1024 core_count: 40 fpus_per_core: 64 clock_rate_ghz: 1.59
        shared_memory_per_block_optin: 65536 shared_memory_per_core: 65536
        memory_bandwidth: 320000000000 l2_cache_size: 4194304 device_memory_size: 15828320256
        cuda_compute_capability { major: 7 minor: 5 }""",
        "Tesla T4",
    ),
}
LLAMA_7B = LanguageModelConfig(
    width=4096,
    decoder=StackConfig(
        vocab_size=32_000, layers=32, heads=32, head_width=128, hidden_width=11_008
    ),
    reaches=(Reach(Rotary(1e4)),) * 32,
    max_positions=4096,
    activation="silu",
    gated=True,
    biases=False,
    rms_norm=True,
    pre_norm=True,
    tied_output=False,
)
"""Llama 2's, as in ALMA and Tower. Its heads share no keys, so its cache is as large as any."""
_GROUPED = StackConfig(
    vocab_size=32_768, layers=32, heads=32, shared_heads=8, head_width=128, hidden_width=14_336
)
_ENCODER = StackConfig(vocab_size=32_000, layers=6, heads=8, head_width=32, hidden_width=1536)
_SSRU = dataclasses.replace(_ENCODER, layers=2, recurrent=True)
_SHAPES: dict[str, TransformerConfig | LanguageModelConfig] = {
    **workload.SHAPES,
    "student": TransformerConfig(
        width=256, max_positions=512, encoder=_ENCODER, decoder=_SSRU, output_bias=True
    ),
    "llama-7b": LLAMA_7B,
    "mistral-7b": dataclasses.replace(LLAMA_7B, decoder=_GROUPED),
}
_SOURCE_LENGTH = 64
_PROGRAMS = "search,encoder,scoring,s-hsr,training"


def main(
    shape: Annotated[str, typer.Option(help=", ".join(_SHAPES))] = "t5-small",
    dtype: str = "bfloat16",
    beam: int = 32,
    sentences: Annotated[int, typer.Option(help="In the batch, each of up to 64 tokens.")] = 128,
    card: Annotated[str, typer.Option(help=", ".join(_CARDS))] = "h100",
    layers: Annotated[int | None, typer.Option(help="Of the decoder, to compile sooner.")] = None,
    hlo: Annotated[Path | None, typer.Option(help="Write the search loop's text here.")] = None,
    only: Annotated[str, typer.Option(help="Which programs.")] = _PROGRAMS,
) -> None:
    config = _SHAPES[shape]
    decoder = dataclasses.replace(config.decoder, layers=layers or config.decoder.layers)
    config = dataclasses.replace(
        config, decoder=decoder, dtype=dtype, accelerator=True, has_bfloat16=card != "t4"
    )
    compiler, rows = Compiler(config, beam, sentences, card), []
    for name in only.split(","):
        compiled = compiler.lower(name).compile()
        rows.append({"Program": name} | compiler.counts(compiled, is_search=name == "search"))
        if hlo and name == "search":
            hlo.write_text(compiled.as_text() or "")
    publish(f"gpu-compile-{shape}-{dtype}-{beam}", rows)


def _outline(config: TransformerConfig | LanguageModelConfig) -> Model:
    if isinstance(config, TransformerConfig):
        return EncoderDecoder(filled_model(config, workload.random_weights, None))
    if config.dtype == "int8":
        raise typer.BadParameter("this shape is compiled without weights, so not in int8")
    return DecoderOnly(jax.eval_shape(lambda: LanguageModel(config)))


class Compiler:
    """The programs of one model and one batch, as they would be given to a card."""

    def __init__(
        self, config: TransformerConfig | LanguageModelConfig, beam: int, sentences: int, card: str
    ) -> None:
        os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
        jax.config.update("jax_platforms", "cpu")
        target = _TARGET % _CARDS[card]
        found = topologies.get_topology_desc(card, "cuda", target_config=target, topology="1x1x1")
        self.mesh, self.config = Mesh(found.devices, "row"), config
        self.model = _outline(config)

        options = SearchOptions(beam_size=beam, batch_size=sentences)
        vocab_size, length = config.decoder.vocab_size, _SOURCE_LENGTH
        self.rules = rules_for(as_method(DEFAULT_METHOD), options, [1], vocab_size, coverage=True)
        request = Request([2] * length, range(length), 0, 3 * length)
        requests = [request] * 8 * sentences
        capacity = planning.accelerator_capacity(found.devices, 2**40)
        planner = planning.Planner(self.model, self.rules, capacity, options)
        self.shape, _ = planner.shapes(requests, len(requests))
        self.rules = programs.fitted(self.rules, self.shape)

    def lower(self, name: str) -> jax.stages.Lowered:
        shape, model = self.shape, self.model
        arrivals = new_task([], shape.refill, shape, self.rules)
        lists = jnp.zeros((shape.slots, shape.beam_size), jnp.float32)
        candidates = Candidates(lists, lists, lists > 0)
        match name:
            case "search":
                state = programs.empty_state.eval_shape(model, self.rules, shape=shape)
                arrays = self._there(
                    model, self.rules, state, arrivals, arrivals.start, jnp.int32(0)
                )
                return programs.advance.lower(*arrays, shape=shape)
            case "encoder":
                return programs.encode.lower(*self._there(model, arrivals))
            case "scoring":
                source, nodes = (jnp.zeros((shape.slots, n), jnp.int32) for n in (64, 64))
                arrays = self._there(
                    model, source, source > 0, PrefixTree(nodes, nodes, nodes, nodes)
                )
                return jax.jit(lambda m, *given: m.score_targets(*given).log_probs).lower(*arrays)
            case "training":
                return self._lower_training()
        stage = jd.stage(name)
        return jax.jit(type(stage).score).lower(*self._there(stage, candidates))

    def counts(self, compiled: jax.stages.Compiled, *, is_search: bool) -> dict[str, Any]:
        """For the search, those of one step."""
        module, memory = Module(compiled.as_text() or ""), compiled.memory_analysis()
        root = module.largest_loop() if is_search else "entry"
        shape, work = self.shape, module.work(root)
        steps = shape.steps_per_check if is_search else 1
        assert memory is not None
        held = (
            memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
        )
        counts = {
            "Kernels": round(work.kernels / steps),
            "Kernels, with each loop once": len(module.kernels(root)),
            "Read, MB": work.read / steps / 1e6,
            "Written, MB": work.written / steps / 1e6,
            "Elements sorted": work.sorted_elements // steps,
            "Largest intermediate, MB": max(max(each.sizes) for each in module.kernels(root)) / 1e6,
            "Memory, MB": (held + memory.temp_size_in_bytes) / 1e6,
        }
        if not is_search:
            return counts
        cache = programs.empty_state.eval_shape(self.model, self.rules, shape=shape).cache
        pool = cache.layers[0].values.size if isinstance(cache, TreeCache) else None
        everything = module.walk("entry", into_fusions=True)
        weights = planning.bytes_of(self.model)
        planned = shape.slots * planning.bytes_per_slot(self.model, self.rules, shape)
        return counts | {
            "Sorted for each row": counts["Elements sorted"] / (shape.slots * shape.beam_size),
            "Waits for the host": (1 + work.waits) / steps,  # The first is the loop's own.
            "Copies of a pool": sum(
                each.operation in ("copy", "transpose") and each.elements == pool
                for each in everything
            ),
            "Planned memory, MB": (weights + planned) / 1e6,
        }

    def _lower_training(self) -> jax.stages.Lowered:
        """The `base` preset, which has the shape of OPUS-MT whichever model was asked for."""
        dtype = "bfloat16" if self.config.dtype == "int8" else self.config.dtype
        config = dataclasses.replace(workload.SHAPES["opus-mt"], dtype=dtype)
        learner = jax.eval_shape(new_learner, initial_weights(config, 0))
        side = Side(*[jnp.zeros((1, 32, 128), jnp.int32)] * len(Side._fields))
        return update.lower(
            *self._there(learner, Batch(side, side)),
            Architecture(config, 0, adds_pad=True),
            PRESETS["base"],
            self.mesh,
        )

    def _there(self, *trees: Any) -> tuple[Any, ...]:
        where = NamedSharding(self.mesh, PartitionSpec())

        def placed(leaf: Any) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(
                getattr(leaf, "shape", ()), jnp.result_type(leaf), sharding=where
            )

        return jax.tree.map(placed, trees)


if __name__ == "__main__":
    typer.run(main)
