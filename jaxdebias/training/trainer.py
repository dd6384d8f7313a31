"""Take training steps on all local devices, and validate the result."""

import dataclasses
import itertools
import math
import time
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxdebias.errors import JaxdebiasError, JaxdebiasWarning
from jaxdebias.evaluation.metrics import Metrics
from jaxdebias.models.encoder_decoder import EncoderDecoder
from jaxdebias.models.interface import Checkpoint
from jaxdebias.runtime.shapes import round_up
from jaxdebias.training.batches import Batch, pack, pairs_in, shuffled, target_tokens_in
from jaxdebias.training.corpus import Text, encode_corpus
from jaxdebias.training.disk import Disk
from jaxdebias.training.history import Validation
from jaxdebias.training.origins import Origin
from jaxdebias.training.parameters import Weights, as_model
from jaxdebias.training.settings import Settings
from jaxdebias.training.update import BY_ROW, Learner, learning_rate, summed_loss, update
from jaxdebias.translate.options import Progress
from jaxdebias.translate.profile.profile import Profile
from jaxdebias.translate.translator import Translator

_model = jax.jit(as_model, static_argnames="architecture")
_loss = jax.jit(summed_loss, static_argnames="architecture")


class Stretch(NamedTuple):
    """The result of some steps. `pairs` counts from the run's start, and the rest is their own."""

    learner: Learner
    pairs: int
    tokens: int
    loss: float


class Trainer:
    """Holds a run's encoded text. The weights are passed in and out."""

    def __init__(
        self, origin: Origin, settings: Settings, text: Text, valid_text: Text, disk: Disk
    ) -> None:
        self.origin, self.settings = origin, settings
        encoding = origin.tokenizer, origin.framing, settings.max_length, disk
        self.valid = encode_corpus("validation", valid_text, *encoding)
        self.valid_sources, references = (
            [side[line] for line in self.valid.lines] for side in map(list, valid_text)
        )
        language = origin.framing.target_lang
        self.metrics = Metrics(references, lines=self.valid.size, target_lang=language)
        self.corpus = encode_corpus("training", text, *encoding)
        self.mesh = Mesh(np.array(jax.local_devices()), "row")
        self._device = self.mesh.devices[0]
        self._shape = settings.batch_tokens // settings.max_length, settings.max_length

    def advance(
        self, learner: Learner, last: Validation | None, progress: Progress | None
    ) -> tuple[Learner, Validation]:
        """Train from the last validation to the next."""
        done, pairs = (last.step, last.pairs) if last else (0, 0)
        until = min(round_up(done + 1, self.settings.validate_every), self.settings.max_steps)
        began = time.perf_counter()
        stretch = self.take_steps(learner, range(done + 1, until + 1), pairs, progress)
        seconds, weights = time.perf_counter() - began, jax.device_get(stretch.learner.weights)
        valid_loss = self._valid_loss(weights)
        _check_finite(stretch.loss + valid_loss, until, kept=done)
        return stretch.learner, Validation(
            step=until,
            pairs=stretch.pairs,
            epochs=round(stretch.pairs / self.corpus.size, 3),
            learning_rate=float(f"{learning_rate(until, self.settings):.4g}"),
            train_loss=round(stretch.loss, 5),
            valid_loss=round(valid_loss, 5),
            valid_bleu=round(self.valid_bleu(weights), 3),
            tokens_per_second=round(stretch.tokens / seconds),
        )

    def take_steps(
        self, learner: Learner, steps: range, pairs: int, progress: Progress | None = None
    ) -> Stretch:
        """Take these steps, on the data that follows the `pairs` which have been seen so far."""
        settings, architecture = self.settings, self.origin.architecture
        order = shuffled(self.corpus.size, settings.seed, pairs)
        batches = pack(self.corpus, order, *self._shape)
        learner = jax.device_put(learner, NamedSharding(self.mesh, PartitionSpec()))
        losses, tokens = [], []
        for step in steps:
            group = list(itertools.islice(batches, settings.accumulate))
            learner, loss = update(learner, self._stack(group), architecture, settings, self.mesh)
            pairs += sum(map(pairs_in, group))
            tokens.append(sum(map(target_tokens_in, group)))
            losses.append(loss)
            if len(losses) > 1:  # Reading this step's loss would make the devices wait.
                _check_finite(float(losses[-2]), step - 1, kept=steps.start - 1)
            if progress:
                progress(step, settings.max_steps)
        mean_loss = float(np.average(jax.device_get(losses), weights=tokens))
        return Stretch(learner, pairs, sum(tokens), mean_loss)

    def valid_bleu(self, weights: Weights) -> float:
        architecture, tokenizer, framing, *_ = self.origin
        accelerator = self._device.platform != "cpu"
        config = dataclasses.replace(architecture.config, accelerator=accelerator)
        model = _model(architecture._replace(config=config), jax.device_put(weights, self._device))
        tokenizer = dataclasses.replace(tokenizer, framing=lambda *_: framing)
        checkpoint = Checkpoint("", EncoderDecoder(model), tokenizer)
        # A greedy search reads nothing of the profile, so the model need not be probed.
        profile = Profile(alignment_heads=((0, 0, 0),))
        translator = Translator(checkpoint, [self._device], profile=profile)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", JaxdebiasWarning)  # Early output is often cut off.
            nbest = translator.search(
                self.valid_sources, beam_size=1, max_length=self.settings.max_length
            )
        (statistics,) = self.metrics.statistics("bleu", [nbest.best_texts()])
        return self.metrics.score("bleu", statistics.sum(axis=0))

    def _valid_loss(self, weights: Weights) -> float:
        weights, total, tokens = jax.device_put(weights, self._device), 0.0, 0
        for batch in pack(self.valid, range(self.valid.size), *self._shape):
            total += float(_loss(weights, batch, self.origin.architecture))
            tokens += target_tokens_in(batch)
        return total / tokens

    def _stack(self, batches: Sequence[Batch]) -> Batch:
        """Stack the batches, and share their rows evenly among the devices by adding empty ones."""
        rows = self._shape[0]
        padding = ((0, 0), (0, round_up(rows, self.mesh.size) - rows), (0, 0))
        stacked = jax.tree.map(lambda *arrays: np.pad(np.stack(arrays), padding), *batches)
        return jax.device_put(stacked, NamedSharding(self.mesh, BY_ROW))


def _check_finite(loss: float, step: int, *, kept: int) -> None:
    if not math.isfinite(loss):
        safe = f"The checkpoint of step {kept:,} is kept" if kept else "No checkpoint was made"
        raise JaxdebiasError(
            f"the loss became {loss} at step {step:,}. {safe}. Try a lower learning_rate or more "
            "warmup_steps"
        )
