"""Training throughput beside a plain PyTorch Transformer of the same shape, on Multi30k."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import torch
import typer

from benchmarks import multi30k
from benchmarks.common import publish
from benchmarks.timing import ratio, spread, timed
from jaxdebias.training.corpus import Corpus, read_text
from jaxdebias.training.disk import Disk
from jaxdebias.training.origins import from_scratch
from jaxdebias.training.settings import Settings, choose_settings
from jaxdebias.training.trainer import Trainer
from jaxdebias.training.update import new_learner


def main(
    data: multi30k.Data = None, preset: str = "tiny", steps: int = 20, repeats: int = 3
) -> None:
    settings = choose_settings(preset, {})
    with tempfile.TemporaryDirectory() as folder, Disk(Path(folder)) as disk:
        text, valid = (
            read_text(part, *multi30k.text(data, part), disk) for part in ("train", "val")
        )
        origin = from_scratch(Path(folder), settings, text, ("en", "de"))
        _race(Trainer(origin, settings, text, valid, disk), preset, steps, repeats)


def _race(trainer: Trainer, preset: str, steps: int, repeats: int) -> None:
    settings, learner = trainer.settings, jax.device_get(new_learner(trainer.origin.weights))

    def ours(count: int) -> int:
        return trainer.take_steps(learner, range(1, count + 1), pairs=0).tokens

    vocab_size = trainer.origin.architecture.config.decoder.vocab_size
    works = {"jaxdebias": ours, "PyTorch": _pytorch(trainer.corpus, settings, vocab_size)}
    first = {name: timed(lambda work=work: work(2))[0] for name, work in works.items()}  # type: ignore[misc]
    speeds: dict[str, list[float]] = {name: [] for name in works}
    for _, name in itertools.product(range(repeats), works):
        seconds, tokens = timed(lambda name=name: works[name](steps))  # type: ignore[misc]
        speeds[name].append(tokens / seconds)
    rows = [
        {
            "Trainer": name,
            "Thousand target tokens a second": spread([speed / 1000 for speed in speeds[name]]),
            "Over PyTorch": ratio(speeds[name], speeds["PyTorch"]),
            "Seconds for the first two steps": first[name],
        }
        for name in works
    ]
    publish(f"training-{preset}", rows)


def _pytorch(corpus: Corpus, settings: Settings, vocab_size: int) -> Callable[[int], int]:
    """Length-sorted batches, tied embeddings, fused Adam, and dropout only where we have it.

    It takes a step's tokens in one batch, which is faster for it than accumulation.
    """
    device, pad = "cuda" if jax.default_backend() == "gpu" else "cpu", vocab_size - 1
    table = torch.nn.Embedding(vocab_size, settings.width, device=device)
    torch.nn.init.normal_(table.weight, std=settings.width**-0.5)
    positions = torch.randn(settings.max_length, settings.width, device=device)
    network = torch.nn.Transformer(
        settings.width,
        settings.heads,
        settings.encoder_layers,
        settings.decoder_layers,
        settings.hidden_width,
        settings.dropout,
        batch_first=True,
        device=device,
    )
    for layer in (*network.encoder.layers, *network.decoder.layers):
        layer.dropout.p = layer.self_attn.dropout = 0.0
        getattr(layer, "multihead_attn", layer.self_attn).dropout = 0.0
    parameters = [*table.parameters(), *network.parameters()]
    adam = torch.optim.Adam(parameters, 1e-4, (0.9, 0.98), fused=True)
    batches = _sorted_batches(corpus, settings.batch_tokens * settings.accumulate)

    def embed(tokens: torch.Tensor) -> torch.Tensor:
        x = table(tokens) * settings.width**0.5 + positions[: tokens.shape[1]]
        return torch.nn.functional.dropout(x, settings.dropout)

    def run(steps: int) -> int:
        tokens = 0
        for batch in batches[:steps]:
            source, target = (
                torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, side)), True, pad)
                .long()
                .to(device)
                for side in zip(*map(corpus.pair, batch), strict=True)
            )
            hidden = network(
                embed(source),
                embed(torch.nn.functional.pad(target[:, :-1], (1, 0), value=pad)),
                tgt_mask=network.generate_square_subsequent_mask(target.shape[1], device),
                src_key_padding_mask=source == pad,
                memory_key_padding_mask=source == pad,
            )
            real = target != pad
            loss = torch.nn.functional.cross_entropy(
                hidden[real] @ table.weight.T,
                target[real],
                label_smoothing=settings.label_smoothing,
            )
            adam.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, settings.clip_norm)
            adam.step()
            tokens += int(real.sum())
        return tokens

    return run


def _sorted_batches(corpus: Corpus, batch_tokens: int) -> list[list[int]]:
    lengths = np.diff(corpus.bounds).reshape(-1, 2)
    longest = lengths.max(axis=1)
    batches: list[list[int]] = [[]]
    for index in np.lexsort((lengths[:, 0], lengths[:, 1], longest)):
        if (len(batches[-1]) + 1) * longest[index] > batch_tokens:
            batches.append([])
        batches[-1].append(index)
    return [batches[place] for place in np.random.default_rng(0).permutation(len(batches))]


if __name__ == "__main__":
    typer.run(main)
