"""Find a checkpoint's files on disk or on the Hugging Face hub, and read its settings."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from xopen import xopen

from jaxdebias.errors import JaxdebiasError

ADAPTER_CONFIG = "adapter_config.json"
_REQUIRED: Any = object()
_SMALL_FILES = ["*.json", "*.model", "*.spm", "merges.txt", "*.jinja"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin", "adapter_model.*"]
_TRUSTED_SECONDS = 600
"""For this long after the hub has named a model's latest commit, it is not asked again."""


class Folder:
    """A checkpoint on disk. If it is from the hub, a missing file is downloaded when needed."""

    def __init__(self, path: Path, repository: str | None = None) -> None:
        self.path, self._repository = path, repository
        self._has_small_files = False
        self._unreachable: JaxdebiasError | None = None
        self._documents: dict[str, dict[str, Any]] = {}

    @property
    def name(self) -> str:
        return f"{self._repository}@{self.path.name[:10]}" if self._repository else str(self.path)

    @property
    def is_from_hub(self) -> bool:
        return self._repository is not None

    @property
    def known_name(self) -> str:
        """Its name on the hub, or its folder's without the path."""
        return self._repository or self.path.resolve().name

    def known_as(self) -> list[str]:
        """The names of the model and of the model that it was made from, without owner or path."""
        path = self.path.resolve()
        own = self._repository or (path.parent.parent if path.parent.name == "snapshots" else path)
        return [Path(name).name for name in (own, self.setting("_name_or_path", str, ""))]

    def files(self) -> list[tuple[str, Path]]:
        return model_files(self.path)

    def identity(self) -> str:
        """The hub name with its commit, or else a digest of all the files' contents."""
        if self._repository:
            return self.name
        patterns = (*_SMALL_FILES, *_WEIGHT_FILES)
        return digest_of(path for each in patterns for path in sorted(self.path.glob(each)))

    def small_files(self) -> dict[str, bytes]:
        """The contents of every file but the weights and their index, with `config.json` last."""
        paths = {path for pattern in _SMALL_FILES for path in self.path.glob(pattern)}
        ordered = sorted(paths, key=lambda path: (path.name == "config.json", path.name))
        return {p.name: p.read_bytes() for p in ordered if not p.name.endswith(".index.json")}

    def has(self, file: str) -> bool:
        if self._repository and not (self._unreachable or (self.path / file).is_file()):
            try:
                self._download(self._repository, file)
            except JaxdebiasError as error:
                if not self.has_local_weights():
                    raise
                self._unreachable = error  # The files in the cache may be all that is needed.
        return (self.path / file).is_file()

    def has_local_weights(self) -> bool:
        return any(any(self.path.glob(weights)) for weights in _WEIGHT_FILES)

    def file(self, file: str) -> Path:
        if not self.has(file):
            raise self._unreachable or JaxdebiasError(f"{self.name} has no {file}")
        return self.path / file

    def json(self, file: str) -> dict[str, Any]:
        if file not in self._documents:
            path = self.file(file)
            with reading(path):
                self._documents[file] = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict)
        return self._documents[file]

    def setting(
        self, key: str, kind: Any, default: Any = _REQUIRED, *, file: str = "config.json"
    ) -> Any:
        """A typed value from a JSON file. Absent and null both give the default."""
        value = self.json(file).get(key) if self.has(file) else None
        return self._typed(value, key, kind, default, file)

    def text_settings(self, defaults: Mapping[str, Any]) -> Callable[..., Any]:
        """A function like `setting` for the text model, whose settings a multimodal config nests.

        `defaults` apply to keys that are absent, but not to keys that are null.
        """
        values = {**defaults, **self.setting("text_config", dict, self.json("config.json"))}

        def setting(key: str, kind: Any, default: Any = _REQUIRED) -> Any:
            return self._typed(values.get(key), key, kind, default, "config.json")

        return setting

    def _typed(self, value: Any, key: str, kind: Any, default: Any, file: str) -> Any:
        if value is None and default is _REQUIRED:
            raise JaxdebiasError(f"{self.file(file)} does not set {key}")
        try:
            return default if value is None else msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise JaxdebiasError(f"{self.file(file)}: {key}: {error}") from None

    def generation(self, key: str, kind: Any, default: Any = _REQUIRED) -> Any:
        """A generation setting. Older checkpoints keep these in `config.json`."""
        value = self.setting(key, kind, None, file="generation_config.json")
        return self.setting(key, kind, default) if value is None else value

    def tokenizer_setting(self, key: str, kind: Any, default: Any) -> Any:
        value = self.setting(key, kind, None, file="tokenizer_config.json")
        return self.setting(key, kind, default) if value is None else value

    def _download(self, repository: str, file: str) -> None:
        """Fetch all small files, once, and then `file` if it holds weights."""
        from huggingface_hub import hf_hub_download, snapshot_download
        from huggingface_hub.errors import RemoteEntryNotFoundError
        from huggingface_hub.utils import disable_progress_bars

        commit = self.path.name
        with _hub_errors(repository):
            if not self._has_small_files:
                with disable_progress_bars():  # One would show even with nothing to fetch.
                    snapshot_download(
                        repository,
                        revision=commit,
                        allow_patterns=_SMALL_FILES,
                        ignore_patterns=["*/*"],
                    )
                self._has_small_files = True
            is_sharded = (self.path / f"{file}.index.json").is_file()
            if file.endswith((".safetensors", ".bin", ".ckpt")) and not is_sharded:
                with suppress(RemoteEntryNotFoundError):
                    hf_hub_download(repository, file, revision=commit)


class Adapter(Folder):
    """A folder that PEFT saved. The config, and whatever else it lacks, come from its base."""

    def __init__(self, own: Folder, base: Folder) -> None:
        super().__init__(own.path)
        self._own, self.base = own, base

    @property
    def name(self) -> str:
        return self._own.name

    def known_as(self) -> list[str]:
        return [*self._own.known_as(), *self.base.known_as()]

    def files(self) -> list[tuple[str, Path]]:
        return [*self._own.files(), *self.base.files()]

    def identity(self) -> str:
        return f"{self._own.identity()}+{self.base.identity()}"

    def small_files(self) -> dict[str, bytes]:
        """The files of the merged model, which has no adapter config."""
        names = [*self._own.small_files(), *self.base.small_files()]
        kept = sorted({*names} - {ADAPTER_CONFIG}, key=lambda name: (name == "config.json", name))
        return {name: self.file(name).read_bytes() for name in kept if self.has(name)}

    def has(self, file: str) -> bool:
        return self._home(file).has(file)

    def file(self, file: str) -> Path:
        return self._home(file).file(file)

    def _home(self, file: str) -> Folder:
        """The folder that supplies a file: the adapter's, or its base model's."""
        # A tokenizer that was saved with the adapter brings its own template, or has none.
        marker = "tokenizer_config.json" if file.startswith("chat_template") else file
        is_own = file.startswith("adapter_") or (file != "config.json" and self._own.has(marker))
        return self._own if is_own else self.base


def digest_of(paths: Iterable[Path]) -> str:
    hasher = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hasher.update(hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()[:16]


def unzipped(path: Path) -> bytes:
    """The content of a file that may be compressed."""
    with xopen(path, "rb", threads=0) as file:
        return file.read()


def model_files(folder: str | os.PathLike[str]) -> list[tuple[str, Path]]:
    """A local model's files, which no output may overwrite. A name on the hub gives none."""
    settings = ("config.json", "*_config.json", "tokenizer.json", "*vocab.json")
    comet = ("hparams.yaml", "checkpoints/*.ckpt")
    marian = ("*.npz*", "model*.bin*", "lex*.bin*", "*.spm.gz", "*vocab.yml")
    patterns = (*settings, *_SMALL_FILES[1:], *_WEIGHT_FILES, *comet, *marian)
    return [("a file of the model", path) for each in patterns for path in Path(folder).glob(each)]


def locate(name: str | os.PathLike[str], revision: str | None) -> Folder:
    """Find a model, or an adapter with its base model, on disk or on the hub."""
    folder = _find(name, revision)
    # The weights are fetched last. So once they are here, a missing config is not on the hub.
    is_complete = folder.has_local_weights()
    if (folder.path / ADAPTER_CONFIG).is_file() or (not is_complete and folder.has(ADAPTER_CONFIG)):
        return _with_base(folder)
    folder.file("config.json")
    return folder


def locate_metric(name: str | os.PathLike[str], revision: str | None) -> Folder:
    """Find a neural metric. COMET's folder has hparams.yaml in the place of config.json."""
    path = Path(name).expanduser()
    if path.suffix == ".ckpt" and path.is_file():  # `unbabel-comet` takes this file.
        name = path.parent.parent
    return _find(name, revision, ("hparams.yaml", "config.json"))


def _with_base(folder: Folder) -> Folder:
    """Join a folder that has an adapter config to its base model."""
    has_adapter = folder.has("adapter_model.safetensors") or folder.has("adapter_model.bin")
    if not has_adapter and folder.has("config.json"):
        return folder  # Any LoRA tensors lie among the model's own.
    setting = partial(folder.setting, kind=str, default=None, file=ADAPTER_CONFIG)
    # The named base wins over whole weights in this folder, which may already include the adapter.
    if not (name := setting("base_model_name_or_path")):
        if not folder.has("config.json"):
            raise JaxdebiasError(f"{folder.file(ADAPTER_CONFIG)} names no base_model_name_or_path")
        return Adapter(folder, folder)
    try:
        base = _find(name, None if Path(name).expanduser().is_dir() else setting("revision"))
        base.file("config.json")
    except JaxdebiasError as error:
        raise JaxdebiasError(
            f"{folder.name} is an adapter, and its base model is missing. Correct "
            f"base_model_name_or_path in its {ADAPTER_CONFIG}: {error}"
        ) from error
    return Adapter(folder, base)


def _find(
    name: str | os.PathLike[str],
    revision: str | None,
    markers: tuple[str, str] = ("config.json", ADAPTER_CONFIG),
) -> Folder:
    """A local folder, or else the hub's snapshot, which must hold one of the `markers`."""
    path = Path(name).expanduser()
    if path.is_dir():
        if revision is not None:
            raise JaxdebiasError(f"{name} is a folder, so it has no revision {revision!r}")
        return Folder(path)
    if path.exists():
        raise JaxdebiasError(f"{name} is a file. Give the folder that holds {markers[0]}")
    repository = str(name)
    with _hub_errors(repository):
        snapshot = _cached_snapshot(repository, revision)
        if not (snapshot and (snapshot / markers[0]).is_file()):
            snapshot = _resolved_snapshot(repository, revision, markers)
    return Folder(snapshot, repository)


def _cached_snapshot(repository: str, revision: str | None) -> Path | None:
    """The snapshot's place in the hub's cache, if that is known without asking the hub."""
    from huggingface_hub import constants  # Its functions take far longer to import.

    home = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    if revision and re.fullmatch(r"[0-9a-f]{40}", revision):
        return home / "snapshots" / revision
    if not (ref := home / "refs" / (revision or "main")).is_file():
        return None
    is_recent = revision is None and 0 <= time.time() - ref.stat().st_mtime < _TRUSTED_SECONDS
    return home / "snapshots" / ref.read_text() if is_recent or constants.HF_HUB_OFFLINE else None


def _resolved_snapshot(repository: str, revision: str | None, markers: tuple[str, str]) -> Path:
    """Ask the hub for the revision's commit, by downloading the first marker that it has."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        marker = hf_hub_download(repository, markers[0], revision=revision)
    except EntryNotFoundError:
        marker = hf_hub_download(repository, markers[1], revision=revision)
    snapshot = Path(marker).parent
    with suppress(OSError):  # Note when the hub was asked. The cache may be read-only.
        os.utime(snapshot.parent.parent / "refs" / (revision or "main"))
    return snapshot


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a parser's errors into one that names the file. Some raise a bare `Exception`."""
    try:
        yield
    except JaxdebiasError:
        raise
    except Exception as error:
        raise JaxdebiasError(f"{path} is damaged or truncated: {error}") from error


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's, its HTTP client's and the system's share no base.
        from huggingface_hub.errors import GatedRepoError

        if any(isinstance(each, GatedRepoError) for each in (error, error.__cause__)):
            raise JaxdebiasError(
                f"{name} is gated. Accept its terms at https://huggingface.co/{name}, and log in "
                "with `hf auth login`, or set HF_TOKEN"
            ) from error
        reason = next((line for line in str(error).splitlines() if line.strip()), repr(error))
        raise JaxdebiasError(
            f"cannot load {name!r}: there is no such folder, and the Hugging Face hub did not "
            f"supply it ({reason}). Check the name, such as google-t5/t5-small. With no network, "
            "give a local folder that holds config.json, the weights and the tokenizer"
        ) from error
