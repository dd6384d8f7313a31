"""A whole training run."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax

from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.training import export, origins, store
from jaxdebias.training import history as histories
from jaxdebias.training.corpus import read_text
from jaxdebias.training.disk import Disk
from jaxdebias.training.history import Validation
from jaxdebias.training.parameters import mean_weights
from jaxdebias.training.settings import choose_settings, fine_tuning_settings
from jaxdebias.training.trainer import Trainer
from jaxdebias.training.update import new_learner
from jaxdebias.translate.options import Progress


@dataclasses.dataclass(frozen=True)
class Trained:
    """The result of `train`."""

    folder: Path
    averaged_steps: tuple[int, ...]
    valid_bleu: float
    """The averaged model's BLEU on the validation text, by greedy search."""
    history: tuple[Validation, ...] = dataclasses.field(repr=False)


def train(
    sources: Iterable[str],
    targets: Iterable[str],
    *,
    valid_sources: Iterable[str],
    valid_targets: Iterable[str],
    output: str | os.PathLike[str],
    source_lang: str | None = None,
    target_lang: str | None = None,
    preset: str | None = None,
    init: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    on_validation: Callable[[Validation], None] | None = None,
    **changes: Any,
) -> Trained:
    """Train or fine-tune a Transformer on all local devices. The same call resumes a stopped run.

    Args:
        sources: The source lines. They are read once, and kept on disk.
        targets: Their translations.
        valid_sources: Held-out lines, which decide when to stop.
        valid_targets: Their translations.
        output: The folder for the model, which `Translator.from_pretrained` loads.
        source_lang: Stored with the model, so that `translate` can split its input into sentences.
            With `init`, it is as for `Translator.from_pretrained`.
        target_lang: The language of the targets, which is treated in the same way.
        preset: `tiny`, `base`, which is the default, or `big`.
        init: A hub name or a folder: the encoder-decoder to fine-tune, in place of a preset.
        progress: Called with the number of steps done, and the most there will be.
        on_validation: Called with each validation's figures.
        changes: Settings that differ from the preset's, such as `dropout=0.3`.

    Returns:
        The folder, and the history of the run.

    Raises:
        JaxdebiasError: For a bad setting or text, or a folder that holds another run.
    """
    keep_compiled_programs()
    output, languages = Path(output).expanduser(), (source_lang, target_lang)
    if pretrained := None if init is None else origins.Pretrained(init, languages):
        settings = fine_tuning_settings(preset, changes, pretrained.is_t5)
        origin = pretrained.origin(settings)
    else:
        settings = choose_settings("base" if preset is None else preset, changes)
    with Disk(output) as disk:
        text = read_text("training", sources, targets, disk)
        valid_text = read_text("validation", valid_sources, valid_targets, disk)
        run = store.Run(
            text=store.digest([*text, *valid_text]),
            source_lang=source_lang,
            target_lang=target_lang,
            settings=settings,
            init=pretrained.folder.identity() if pretrained else None,
        )
        folder = store.claim(output, run)
        if not pretrained:
            origin = origins.from_scratch(folder, settings, text, languages)
        trainer = Trainer(origin, settings, text, valid_text, disk)
        return _run(trainer, output, progress, on_validation)


def _run(
    trainer: Trainer,
    output: Path,
    progress: Progress | None,
    on_validation: Callable[[Validation], None] | None,
) -> Trained:
    settings, checkpoints = trainer.settings, store.Checkpoints(output / "training" / "checkpoints")
    history = checkpoints.history()
    blank = jax.device_get(new_learner(trainer.origin.weights))
    learner = checkpoints.learner(history[-1].step, blank) if history else blank
    while not histories.stalled(history, settings.patience):
        last = history[-1] if history else None
        if last and last.step >= settings.max_steps:
            break
        learner, validation = trainer.advance(learner, last, progress)
        history.append(validation)
        checkpoints.save(learner, history, settings.average)
        export.write_files(output, {"metrics.csv": histories.as_csv(history)})
        if on_validation:
            on_validation(validation)

    steps = histories.steps_around_best(history, settings.average)
    weights = mean_weights([checkpoints.learner(step, blank).weights for step in steps])
    log = {"metrics.csv": histories.as_csv(history)}
    export.write_files(output, log | trainer.origin.files(weights))
    return Trained(output, tuple(steps), trainer.valid_bleu(weights), tuple(history))
