"""A run's folder, which holds its settings and its checkpoints."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import msgspec
import orbax.checkpoint as ocp

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import reading
from jaxdebias.lists.formats.native import parse_versioned
from jaxdebias.training import history as histories
from jaxdebias.training import migrations
from jaxdebias.training.export import write_files
from jaxdebias.training.history import Validation
from jaxdebias.training.settings import MAY_CHANGE_ON_RESUME, Settings
from jaxdebias.training.update import Learner

VERSION = 2


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """What a run was started with. A run resumes only if it is given the same again."""

    version: int = VERSION
    text: str
    """A digest of the training and validation text."""
    source_lang: str | None
    target_lang: str | None
    settings: Settings
    init: str | None
    """The identity of the checkpoint that is fine-tuned."""

    def facts(self) -> dict[str, Any]:
        """The values that must be the same for a run to resume."""
        facts = msgspec.structs.asdict(self)
        facts |= msgspec.structs.asdict(facts.pop("settings"))
        return {k: v for k, v in facts.items() if k not in (*MAY_CHANGE_ON_RESUME, "version")}


def digest(texts: Iterable[Iterable[str]]) -> str:
    hasher = hashlib.sha256()
    for lines in texts:
        for line in lines:
            hasher.update(f"{line}\0".encode())
        hasher.update(b"\1")
    return hasher.hexdigest()


def claim(output: Path, run: Run) -> Path:
    """Make the folder for the run's own files. `output` must be new, empty or this same run's."""
    folder = output / "training"
    if (record := folder / "run.json").exists():
        text = record.read_text("utf-8-sig")
        earlier = parse_versioned(text, Run, VERSION, str(record), migrations.RUN)
        changed = [
            "the text differs" if key == "text" else f"{key} was {was} and is {run.facts()[key]}"
            for key, was in earlier.facts().items()
            if was != run.facts()[key]
        ]
        if changed:
            raise JaxdebiasError(
                f"{output} holds another run: {'; '.join(changed)}. Choose a new folder"
            )
    elif output.exists() and (output.is_file() or set(output.iterdir()) - {folder}):
        raise JaxdebiasError(f"{output} exists, and holds no training run. Choose a new folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise JaxdebiasError(f"cannot write {output}: {error.strerror}") from error
    write_files(folder, {"run.json": msgspec.json.format(msgspec.json.encode(run))})
    return folder


class Checkpoints:
    """A run's checkpoints. Each holds the history so far, so one atomic write records it all."""

    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(
            enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, learner: Learner, history: Sequence[Validation], average: int) -> None:
        items = ocp.args.Composite(
            learner=ocp.args.StandardSave(jax.device_get(learner)),
            history=ocp.args.JsonSave({"validations": msgspec.to_builtins(history)}),
        )
        self._manager.save(history[-1].step, args=items)
        # Keep those that will be averaged, and the latest, in case the next one is the best.
        wanted = {*histories.steps_around_best(history, average)}
        wanted |= {validation.step for validation in history[-average:]}
        for step in set(self._manager.all_steps()) - wanted:
            self._manager.delete(step)

    def history(self) -> list[Validation]:
        if (step := self._manager.latest_step()) is None:
            return []
        saved = self._restore(step, history=ocp.args.JsonRestore())["history"]
        return msgspec.convert(saved["validations"], list[Validation])

    def learner(self, step: int, like: Learner) -> Learner:
        return self._restore(step, learner=ocp.args.StandardRestore(like))["learner"]

    def _restore(self, step: int, **items: Any) -> Any:
        with reading(Path(self._manager.directory) / str(step)):
            return self._manager.restore(step, args=ocp.args.Composite(**items))
