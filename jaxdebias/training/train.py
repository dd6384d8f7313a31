"""A whole training run."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax

from jaxdebias.models.checkpoints.files import Folder
from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.text.lines import parallel_lines
from jaxdebias.training import export, store
from jaxdebias.training import history as histories
from jaxdebias.training.corpus import learn_vocabulary
from jaxdebias.training.history import Validation
from jaxdebias.training.parameters import initial_weights, mean_weights
from jaxdebias.training.settings import choose_settings
from jaxdebias.training.trainer import Trainer
from jaxdebias.training.update import new_learner
from jaxdebias.translate.decoding import Progress


@dataclasses.dataclass(frozen=True)
class Trained:
    """What `train` made."""

    folder: Path
    averaged_steps: tuple[int, ...]
    valid_bleu: float
    """Of the averaged model, by greedy search."""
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
    preset: str = "base",
    progress: Progress | None = None,
    on_validation: Callable[[Validation], None] | None = None,
    **changes: Any,
) -> Trained:
    """Train a Transformer on all local devices. The same call resumes a stopped run.

    Args:
        sources: The source lines.
        targets: Their translations.
        valid_sources: Held-out lines, which decide when to stop.
        valid_targets: Their translations.
        output: The folder for the model, which `Translator.from_pretrained` loads.
        source_lang: Stored with the model, so that `translate` can split its input into sentences.
        target_lang: Stored with the model too.
        preset: `tiny`, `base` or `big`.
        progress: Called with the number of steps done, and the most there will be.
        on_validation: Called with each validation's figures.
        changes: Settings that differ from the preset's, such as `dropout=0.3`.

    Returns:
        The folder, and the history of the run.

    Raises:
        JaxdebiasError: For a bad setting or text, or a folder that holds another run.
    """
    keep_compiled_programs()
    settings, output = choose_settings(preset, changes), Path(output).expanduser()
    text = parallel_lines(sources, targets, "training")
    valid_text = parallel_lines(valid_sources, valid_targets, "validation")
    run = store.Run(
        text=store.digest([*text, *valid_text]),
        source_lang=source_lang,
        target_lang=target_lang,
        settings=settings,
    )
    folder = store.claim(output, run)
    spm = folder / "source.spm"
    vocabulary = spm.read_bytes() if spm.exists() else learn_vocabulary(*text, settings.vocab_size)
    description = export.describe(vocabulary, settings, source_lang, target_lang)
    export.write_files(folder, description)
    trainer = Trainer.prepare(Folder(folder), settings, text, valid_text)

    checkpoints = store.Checkpoints(folder / "checkpoints")
    history = checkpoints.history()
    blank = jax.device_get(new_learner(initial_weights(trainer.config, settings.seed)))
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
    export.write_files(output, log | export.weight_file(weights) | description)
    return Trained(output, tuple(steps), trainer.valid_bleu(weights), tuple(history))
